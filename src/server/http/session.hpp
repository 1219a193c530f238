#pragma once

#include <atomic>

#include "rowcast/server.hpp"
#include "server/http/exchange.hpp"
#include "server/http/socket.hpp"

namespace rowcast::server {

/// What all of a server's sockets share. It must outlive their loops.
struct HttpService {
    const ServerLimits& limits;
    Handler handler;
    std::atomic<std::size_t> buffered_bytes = 0;
};

/// Reads requests from a socket, one after another, and gives each to the handler on the socket's thread.
void speak_http(std::unique_ptr<Socket> socket, HttpService& service);

}  // namespace rowcast::server

#pragma once

#include "rowcast/server.hpp"
#include "server/http/exchange.hpp"
#include "server/http/socket.hpp"

namespace rowcast::server {

/// Reads requests from a socket, one after another, and gives each to `handler` on the socket's thread. Both references
/// must outlive the socket's loop.
void speak_http(std::unique_ptr<Socket> socket, const ServerLimits& limits, const Handler& handler);

}  // namespace rowcast::server

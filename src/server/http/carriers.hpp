#pragma once

#include <boost/asio/post.hpp>

#include "hub/connection.hpp"
#include "server/http/exchange.hpp"
#include "server/http/socket.hpp"

namespace rowcast::server {

/// These answer the request, and then carry the connection until either ends. Called on the socket's thread.
void carry_by_websocket(std::unique_ptr<Socket> socket, const Question& question,
                        std::shared_ptr<hub::Connection> connection);
void carry_by_event_stream(std::unique_ptr<Socket> socket, const Question& question,
                           std::shared_ptr<hub::Connection> connection);

/// A transport with a socket of its own, to which it writes all that the connection has, in one call at a time.
class StreamTransport : public hub::Transport, public std::enable_shared_from_this<StreamTransport> {
public:
    StreamTransport(std::unique_ptr<Socket> socket, std::shared_ptr<hub::Connection> connection)
        : socket_(std::move(socket)), connection_(std::move(connection)) {}

    void wake() final;

protected:
    using Buffers = std::vector<asio::const_buffer>;

    /// Writes whole messages. The buffers stay valid until `done`, and may be added to.
    virtual void write(Buffers& buffers, Socket::Done done) = 0;
    virtual void say_goodbye(Socket::Done done) = 0;

    /// Closes the socket, and leaves the connection.
    void leave(bool for_good);
    Socket& socket() { return *socket_; }
    hub::Connection& connection() { return *connection_; }

private:
    void pump();

    std::unique_ptr<Socket> socket_;
    std::shared_ptr<hub::Connection> connection_;
    std::vector<hub::Frame> frames_;
    Buffers buffers_;
    bool writing_ = false;
};

}  // namespace rowcast::server

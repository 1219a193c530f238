#pragma once

#include <memory>

#include "hub/connection.hpp"
#include "server/http/exchange.hpp"

namespace rowcast::server {

/// One long poll, which carries its connection until it has been answered.
class Poll final : public hub::Transport, public std::enable_shared_from_this<Poll> {
public:
    Poll(std::shared_ptr<Exchange> exchange, std::shared_ptr<hub::Connection> connection, Instant deadline)
        : exchange_(std::move(exchange)), connection_(std::move(connection)), deadline_(deadline) {}

    void wake() override {
        exchange_->post([self = shared_from_this()] { self->look(); });
    }

    /// Answers with nothing, once its time is up.
    void tick(Instant now) {
        if (now >= deadline_) {
            wake();
        }
    }

private:
    void look() {
        using Flow = hub::Connection::Flow;
        std::vector<hub::Frame> frames;
        const Flow flow = answered_ ? Flow::drop : connection_->take(*this, frames);
        if (answered_ || (flow == Flow::go_on && frames.empty() && Clock::now() < deadline_)) {
            return;
        }
        answered_ = true;
        connection_->detach(*this, flow == Flow::finish);
        Response response{.status = flow == Flow::go_on ? 200 : 204, .type = "application/octet-stream"};
        for (const hub::Frame& frame : frames) {
            response.body.append(frame.head).append(frame.body ? *frame.body : std::string_view{}).append(frame.tail);
        }
        // The connection must not go on without messages that were lost.
        exchange_->respond(std::move(response), [connection = frames.empty() ? nullptr : connection_] {
            if (connection) {
                connection->close("A poll was cut off.", true);
            }
        });
    }

    const std::shared_ptr<Exchange> exchange_;
    const std::shared_ptr<hub::Connection> connection_;
    const Instant deadline_;
    bool answered_ = false;
};

}  // namespace rowcast::server

#include "server/http/carriers.hpp"

namespace rowcast::server {

void StreamTransport::wake() {
    asio::post(socket_->get_executor(), [self = shared_from_this()] {
        if (!self->writing_) {
            self->pump();
        } else if (self->connection_->has_dropped(*self)) {
            self->leave(false);
        }
    });
}

void StreamTransport::leave(bool for_good) {
    socket_->close();
    connection_->detach(*this, for_good);
}

void StreamTransport::pump() {
    using Flow = hub::Connection::Flow;
    const Flow flow = connection_->take(*this, frames_);
    writing_ = flow != Flow::go_on || !frames_.empty();
    if (flow == Flow::drop) {
        leave(false);
    } else if (flow == Flow::finish) {
        say_goodbye([self = shared_from_this()](error_code /*error*/, std::size_t /*size*/) { self->leave(true); });
    } else if (writing_) {
        buffers_.clear();
        for (const hub::Frame& frame : frames_) {
            for (const std::string_view piece :
                 {std::string_view{frame.head}, frame.body ? *frame.body : std::string_view{}, frame.tail}) {
                if (!piece.empty()) {
                    buffers_.emplace_back(piece.data(), piece.size());
                }
            }
        }
        write(buffers_, [self = shared_from_this()](error_code error, std::size_t /*size*/) {
            error ? self->leave(false) : self->pump();
        });
    }
}

}  // namespace rowcast::server

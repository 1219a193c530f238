#include <boost/beast/websocket/stream.hpp>

#include <span>

#include "server/http/carriers.hpp"

namespace rowcast::server {

/// Beast finds these two by their names.
template <class Handler>
void async_teardown(boost::beast::role_type /*role*/, Socket& socket, Handler&& handler) {
    socket.finish([handler = std::forward<Handler>(handler)](error_code /*error*/, std::size_t /*size*/) mutable {
        std::move(handler)(error_code{});
    });
}

inline void beast_close_socket(Socket& socket) {
    socket.close();
}

namespace {

namespace websocket = boost::beast::websocket;

class WebSocket final : public StreamTransport {
public:
    WebSocket(std::unique_ptr<Socket> given, std::shared_ptr<hub::Connection> carried)
        : StreamTransport(std::move(given), std::move(carried)), stream_(socket()) {
        stream_.auto_fragment(false);
        stream_.read_message_max(0);  // The conversation has its own limit, and frames are only pieces of its bytes.
        stream_.set_option(websocket::stream_base::timeout{5s, websocket::stream_base::none(), false});
        stream_.set_option(websocket::stream_base::decorator{
            [](websocket::response_type& reply) { reply.set(boost::beast::http::field::server, "rowcast"); }});
    }

    void accept(const Request& request) {
        websocket::request_type upgrade{boost::beast::http::verb::get, "/", 11};
        for (const char* name : {"Host", "Connection", "Upgrade", "Sec-WebSocket-Key", "Sec-WebSocket-Version"}) {
            if (const auto value = request.header(name)) {
                upgrade.set(name, *value);
            }
        }
        stream_.async_accept(upgrade, [this, keep = shared_from_this()](error_code error) {
            if (!error) {
                connection().attach(keep);
                read();
            } else if (!connection().resumes()) {
                connection().hang_up();
            }
        });
    }

private:
    /// An idle connection keeps only a small buffer.
    static constexpr std::size_t least_room = 240;
    static constexpr std::size_t most_room = 64 << 10;

    void read() {
        stream_.async_read_some(
            asio::buffer(input_), [this, keep = shared_from_this()](error_code error, std::size_t size) {
                if (error) {
                    leave(error == websocket::error::closed);
                    return;
                }
                const Pending<> appetite = connection().receive(this, {input_.data(), size});
                if (const std::size_t room = size == input_.size() ? most_room : least_room;
                    room != input_.size() && (room == most_room || stream_.is_message_done())) {
                    std::vector<char>(room).swap(input_);
                }
                if (appetite.ready()) {
                    read();
                } else {
                    appetite.outcome().on_ready(
                        [this, keep] { asio::post(socket().get_executor(), [this, keep] { read(); }); });
                }
            });
    }

    void write(Buffers& buffers, Socket::Done done) override {
        if (codec_ == nullptr) {
            codec_ = connection().codec();
            stream_.binary(codec_ != nullptr && codec_->is_binary());
        }
        stream_.async_write(std::span<const asio::const_buffer>{buffers}, std::move(done));
    }

    void say_goodbye(Socket::Done done) override {
        stream_.async_close(websocket::close_code::normal, std::move(done));
    }

    websocket::stream<Socket&, false> stream_;
    std::vector<char> input_ = std::vector<char>(least_room);
    const hub::Codec* codec_ = nullptr;
};

}  // namespace

void carry_by_websocket(std::unique_ptr<Socket> socket, const Question& question,
                        std::shared_ptr<hub::Connection> connection) {
    std::make_shared<WebSocket>(std::move(socket), std::move(connection))->accept(question.request);
}

}  // namespace rowcast::server

#include <boost/asio/write.hpp>

#include <array>
#include <span>

#include "server/http/carriers.hpp"

namespace rowcast::server {
namespace {

/// The body ends with the socket. A hub's JSON has no line break, so each write is one line of data.
class EventStream final : public StreamTransport {
public:
    using StreamTransport::StreamTransport;

    void open(const Headers& more) {
        const auto head = std::make_shared<std::string>(
            "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-cache,no-store\r\nPragma: "
            "no-cache\r\n"
            "Content-Encoding: identity\r\nX-Accel-Buffering: no\r\nConnection: close\r\n");
        for (const auto& [name, value] : more) {
            head->append(name).append(": ").append(value).append("\r\n");
        }
        // Firefox reports the stream as open only after its first byte.
        *head += "\r\n:\r\n";
        const std::array whole{asio::const_buffer{head->data(), head->size()}};
        asio::async_write(
            socket(), whole, [this, keep = shared_from_this(), head](error_code /*error*/, std::size_t /*size*/) {
                connection().attach(keep);
                socket().async_read_some(asio::buffer(unexpected_),
                                         [this, keep](error_code /*error*/, std::size_t /*size*/) { leave(true); });
            });
    }

private:
    void write(Buffers& buffers, Socket::Done done) override {
        buffers.insert(buffers.begin(), asio::buffer(std::string_view{"data: "}));
        buffers.push_back(asio::buffer(std::string_view{"\r\n\r\n"}));
        asio::async_write(socket(), std::span<const asio::const_buffer>{buffers}, std::move(done));
    }

    void say_goodbye(Socket::Done done) override { done({}); }

    /// The client sends nothing more here, so a read ends when it leaves.
    std::array<char, 1> unexpected_{};
};

}  // namespace

void carry_by_event_stream(std::unique_ptr<Socket> socket, const Question& question,
                           std::shared_ptr<hub::Connection> connection) {
    std::make_shared<EventStream>(std::move(socket), std::move(connection))->open(question.reply_headers);
}

}  // namespace rowcast::server

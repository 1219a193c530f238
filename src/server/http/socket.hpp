#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/container/static_vector.hpp>

#include <memory>
#include <string>

namespace rowcast::server {

namespace asio = boost::asio;
using boost::system::error_code;

/// A certificate and its key.
class TlsContext;
/// Throws Error if the files cannot be read, or do not belong together.
std::shared_ptr<TlsContext> load_certificate(const std::string& certificate_file, const std::string& key_file);

/// A TCP connection with or without TLS, as one type, so that Beast's templates are compiled once. Used on the thread
/// of its loop.
class Socket {
public:
    using executor_type = asio::io_context::executor_type;
    using Tcp = asio::basic_stream_socket<asio::ip::tcp, executor_type>;

    /// A handler that need not be copyable.
    class Done {
    public:
        template <class Handler>
        Done(Handler handler) : held_(std::make_unique<Holder<Handler>>(std::move(handler))) {}
        void operator()(error_code error, std::size_t size = 0) const { held_->call(error, size); }

    private:
        struct Held {
            virtual ~Held() = default;
            virtual void call(error_code error, std::size_t size) = 0;
        };
        template <class Handler>
        struct Holder final : Held {
            explicit Holder(Handler&& given) : handler(std::move(given)) {}
            void call(error_code error, std::size_t size) override { std::move(handler)(error, size); }
            Handler handler;
        };

        std::unique_ptr<Held> held_;
    };

    /// `seat` is kept for as long as the socket is, and counts it.
    Socket(Tcp tcp, TlsContext* tls, std::shared_ptr<void> seat);
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;
    ~Socket();

    executor_type get_executor() { return tcp_.get_executor(); }

    /// Completes at once without TLS.
    void shake_hands(Done done);
    /// Says that no more will be written, and drops what still comes, so that the peer can read all before it closes.
    void finish(Done done);
    /// Fails all that is under way.
    void close();

    template <class Buffers, class Handler>
    void async_read_some(const Buffers& buffers, Handler&& handler) {
        asio::mutable_buffer first;
        for (auto next = asio::buffer_sequence_begin(buffers);
             first.size() == 0 && next != asio::buffer_sequence_end(buffers); ++next) {
            first = *next;
        }
        read(first, std::forward<Handler>(handler));
    }

    template <class Buffers, class Handler>
    void async_write_some(const Buffers& buffers, Handler&& handler) {
        Pieces pieces;
        for (auto next = asio::buffer_sequence_begin(buffers);
             pieces.size() < Pieces::static_capacity && next != asio::buffer_sequence_end(buffers); ++next) {
            pieces.push_back(*next);
        }
        write(pieces, std::forward<Handler>(handler));
    }

private:
    using Pieces = boost::container::static_vector<asio::const_buffer, 16>;
    struct Tls;

    void read(asio::mutable_buffer buffer, Done done);
    void write(const Pieces& pieces, Done done);
    void drain(Done done);

    Tcp tcp_;
    std::unique_ptr<Tls> tls_;
    std::shared_ptr<void> seat_;
};

}  // namespace rowcast::server

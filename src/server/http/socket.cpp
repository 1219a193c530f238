#include "server/http/socket.hpp"

#include <boost/asio/ssl.hpp>

#include <array>

#include "base/errors.hpp"

namespace rowcast::server {

class TlsContext : public asio::ssl::context {
public:
    TlsContext() : context(tls_server) {}
};

struct Socket::Tls : asio::ssl::stream<Tcp&> {
    using stream::stream;
};

std::shared_ptr<TlsContext> load_certificate(const std::string& certificate_file, const std::string& key_file) {
    auto context = std::make_shared<TlsContext>();
    SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
    // Otherwise OpenSSL would ask on the terminal.
    context->set_password_callback([](std::size_t /*size*/, auto /*purpose*/) { return std::string{}; });
    try {
        context->use_certificate_chain_file(certificate_file);
        context->use_private_key_file(key_file, asio::ssl::context::pem);
    } catch (const boost::system::system_error& error) {
        fail(ErrorKind::input,
             "Cannot use the certificate '{}' with the key '{}': {}. Give two PEM files that belong together, with no "
             "password.",
             certificate_file, key_file, error.code().message());
    }
    return context;
}

Socket::Socket(Tcp tcp, TlsContext* tls, std::shared_ptr<void> seat)
    : tcp_(std::move(tcp)), tls_(tls != nullptr ? std::make_unique<Tls>(tcp_, *tls) : nullptr), seat_(std::move(seat)) {
    error_code ignored;
    std::ignore = tcp_.set_option(asio::ip::tcp::no_delay{true}, ignored);
    // What waits is shared by all clients here, and would be copied for each in the kernel.
    constexpr int unsent_bytes = 128 << 10;
    ::setsockopt(tcp_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes, sizeof unsent_bytes);
    std::ignore = tcp_.set_option(asio::socket_base::keep_alive{true}, ignored);
}

Socket::~Socket() = default;

void Socket::shake_hands(Done done) {
    tls_ ? tls_->async_handshake(asio::ssl::stream_base::server, std::move(done)) : done({});
}

void Socket::read(asio::mutable_buffer buffer, Done done) {
    tls_ ? tls_->async_read_some(buffer, std::move(done)) : tcp_.async_read_some(buffer, std::move(done));
}

void Socket::write(const Pieces& pieces, Done done) {
    tls_ ? tls_->async_write_some(pieces, std::move(done)) : tcp_.async_write_some(pieces, std::move(done));
}

void Socket::finish(Done done) {
    if (tls_) {
        tls_->async_shutdown(std::move(done));
        return;
    }
    error_code ignored;
    std::ignore = tcp_.shutdown(Tcp::shutdown_send, ignored);
    drain(std::move(done));
}

void Socket::drain(Done done) {
    thread_local std::array<char, 16384> dropped;
    read(asio::buffer(dropped), [this, done = std::move(done)](error_code error, std::size_t /*size*/) mutable {
        error ? done({}) : drain(std::move(done));
    });
}

void Socket::close() {
    error_code ignored;
    std::ignore = tcp_.close(ignored);
}

}  // namespace rowcast::server

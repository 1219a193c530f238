// Newer releases of rabbitmq-c deprecate these headers for ones that Debian 12 does not have.
#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "relay/headers.hpp"
#include "relay/sinks/pipelined_sink.hpp"
#include "relay/sinks/sinks.hpp"

namespace rowcast {
namespace {

constexpr amqp_channel_t amqp_channel = 1;
constexpr std::size_t longest_amqp_name = 255;

amqp_bytes_t to_amqp(std::string_view text) {
    return {text.size(), const_cast<char*>(text.data())};
}

std::string_view from_amqp(amqp_bytes_t bytes) {
    return {static_cast<const char*>(bytes.bytes), bytes.len};
}

/// Why the server closed the channel or the connection, if that is what this method says.
std::optional<std::string_view> closing_reason(const amqp_method_t& method) {
    if (method.id == AMQP_CHANNEL_CLOSE_METHOD) {
        return from_amqp(static_cast<const amqp_channel_close_t*>(method.decoded)->reply_text);
    }
    if (method.id == AMQP_CONNECTION_CLOSE_METHOD) {
        return from_amqp(static_cast<const amqp_connection_close_t*>(method.decoded)->reply_text);
    }
    return std::nullopt;
}

class RabbitSink final : public PipelinedSink {
public:
    RabbitSink(const SinkAddress& address, const SinkOptions& options) : PipelinedSink(address, options, false) {
        if (std::max({sample_topic(address.topic).size(), options.exchange.size(), address.place.size()}) >
            longest_amqp_name) {
            fail(ErrorKind::input, "RabbitMQ's names and routing keys have {} bytes at most.", longest_amqp_name);
        }
    }
    RabbitSink(const RabbitSink&) = delete;
    RabbitSink& operator=(const RabbitSink&) = delete;
    ~RabbitSink() override {
        if (connection_) {
            const timeval moment = to_timeval(1s);
            amqp_set_rpc_timeout(connection_.get(), &moment);
            amqp_connection_close(connection_.get(), AMQP_REPLY_SUCCESS);
        }
    }

private:
    /// The answers to one wave.
    struct Tally {
        std::span<SinkRecord> wave;
        std::vector<bool> answered = std::vector<bool>(wave.size());
        std::vector<bool> returned = std::vector<bool>(wave.size());
        /// All before this one are answered.
        std::size_t first_open = 0;
        std::string failure{};
    };

    void check(int status) const {
        if (status != AMQP_STATUS_OK) {
            outage(amqp_error_string2(status));
        }
    }

    void check(const amqp_rpc_reply_t& reply) const {
        if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) {
            outage(closing_reason(reply.reply).value_or("an unexpected answer"));
        }
        check(reply.reply_type == AMQP_RESPONSE_NORMAL ? AMQP_STATUS_OK : reply.library_error);
    }

    void set_socket_option(int level, int option, int value) const {
        ::setsockopt(amqp_get_sockfd(connection_.get()), level, option, &value, sizeof value);
    }

    [[nodiscard]] amqp_socket_t* make_socket() const {
        amqp_socket_t* socket = (address().tls ? amqp_ssl_socket_new : amqp_tcp_socket_new)(connection_.get());
        check(socket == nullptr ? AMQP_STATUS_NO_MEMORY : AMQP_STATUS_OK);
        if (!address().tls) {
            return socket;
        }
        const SinkTls& tls = options().tls;
        amqp_ssl_socket_set_verify_peer(socket, tls.verify ? 1 : 0);
        amqp_ssl_socket_set_verify_hostname(socket, tls.verify ? 1 : 0);
        check(amqp_ssl_socket_set_ssl_versions(socket, AMQP_TLSv1_2, AMQP_TLSvLATEST));
        if (tls.ca_file.empty()) {
            SSL_CTX_set_default_verify_paths(static_cast<SSL_CTX*>(amqp_ssl_socket_get_context(socket)));
        } else {
            check(amqp_ssl_socket_set_cacert(socket, tls.ca_file.c_str()));
        }
        if (!tls.key_file.empty()) {
            check(amqp_ssl_socket_set_key(socket, tls.certificate_file.c_str(), tls.key_file.c_str()));
        }
        return socket;
    }

    void connect() override {
        amqp_frame_t frame{};
        const timeval no_wait{};
        if (connection_ && amqp_simple_wait_frame_noblock(connection_.get(), &frame, &no_wait) == AMQP_STATUS_TIMEOUT) {
            return;
        }
        connection_.reset(amqp_new_connection());
        check(connection_ ? AMQP_STATUS_OK : AMQP_STATUS_NO_MEMORY);
        amqp_connection_state_t connection = connection_.get();
        const timeval timeout = to_timeval(options().timeout);
        const SinkAddress::Host& host = address().hosts[attempts_++ % address().hosts.size()];
        check(amqp_socket_open_noblock(make_socket(), host.name.c_str(), host.port, &timeout));
        // The library's writes have no deadline, and an idle relay could answer no heartbeats.
        set_socket_option(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(options().timeout.count()));
        set_socket_option(SOL_SOCKET, SO_KEEPALIVE, 1);
        set_socket_option(IPPROTO_TCP, TCP_KEEPIDLE, 60);
        check(amqp_set_handshake_timeout(connection, &timeout));
        check(amqp_set_rpc_timeout(connection, &timeout));
        const bool is_guest = address().user.empty();
        check(amqp_login(connection, address().place.c_str(), 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                         is_guest ? "guest" : address().user.c_str(), is_guest ? "guest" : address().password.c_str()));
        amqp_channel_open(connection, amqp_channel);
        check(amqp_get_rpc_reply(connection));
        amqp_confirm_select(connection, amqp_channel);
        check(amqp_get_rpc_reply(connection));
        first_tag_ = 1;
    }

    void disconnect() noexcept override { connection_.reset(); }

    amqp_basic_properties_t properties_of(const SinkRecord& record) {
        // The properties must fit into one frame; this leaves room for all but the headers.
        std::size_t size = 1024;
        bool fits = std::max({record.topic.size(), record.content_type.size(), record.content_encoding.size()}) <=
                    longest_amqp_name;
        table_.clear();
        const auto add = [&](std::string_view name, std::string_view value) {
            table_.push_back({to_amqp(name), {AMQP_FIELD_KIND_UTF8, {.bytes = to_amqp(value)}}});
            size += name.size() + value.size() + 6;
            fits = fits && name.size() <= longest_amqp_name;
        };
        for (const auto& [name, value] : record.headers) {
            add(name, value);
        }
        if (record.key) {
            add(header::key, *record.key);
        }
        if (!fits || size > static_cast<std::size_t>(amqp_get_frame_max(connection_.get()))) {
            refuse("its routing key or its headers are too long for AMQP");
        }
        amqp_basic_properties_t properties{};
        properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_HEADERS_FLAG |
                            AMQP_BASIC_CONTENT_TYPE_FLAG |
                            (record.content_encoding.empty() ? 0 : AMQP_BASIC_CONTENT_ENCODING_FLAG);
        properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
        properties.message_id = to_amqp(record.id);
        properties.headers = {static_cast<int>(table_.size()), table_.data()};
        properties.content_type = to_amqp(record.content_type);
        properties.content_encoding = to_amqp(record.content_encoding);
        return properties;
    }

    void post(SinkRecord& record, std::size_t place) override {
        const amqp_basic_properties_t properties = properties_of(record);
        if (place == 1) {
            set_socket_option(IPPROTO_TCP, TCP_CORK, 1);  // The library would send a packet for each message.
        }
        constexpr amqp_boolean_t mandatory = 1;
        check(amqp_basic_publish(connection_.get(), amqp_channel, to_amqp(options().exchange), to_amqp(record.topic),
                                 mandatory, 0, &properties, to_amqp(record.body)));
    }

    void take_confirmation(Tally& tally, std::uint64_t tag, bool and_all_before, bool accepted) const {
        const std::size_t last = tag - first_tag_;
        if (last >= tally.wave.size()) {
            outage("it confirmed a message that was not sent");
        }
        for (std::size_t place = and_all_before ? tally.first_open : last; place <= last; ++place) {
            if (!tally.answered[place]) {
                tally.answered[place] = true;
                tally.wave[place].delivered = accepted && !tally.returned[place];
            }
        }
        while (tally.first_open < tally.wave.size() && tally.answered[tally.first_open]) {
            ++tally.first_open;
        }
        if (!accepted && tally.failure.empty()) {
            tally.failure = "it did not accept a message; a queue may be full or unavailable";
        }
    }

    /// An unroutable message comes back before it is confirmed.
    void take_return(Tally& tally) const {
        amqp_message_t message{};
        check(amqp_read_message(connection_.get(), amqp_channel, &message, 0));
        const auto found = std::ranges::find(tally.wave, from_amqp(message.properties.message_id), &SinkRecord::id);
        amqp_destroy_message(&message);
        if (found == tally.wave.end()) {
            outage("it returned a message that was not sent");
        }
        tally.returned[static_cast<std::size_t>(found - tally.wave.begin())] = true;
        if (tally.failure.empty()) {
            tally.failure = fmt::format("no queue is bound to exchange {} for routing key {}", cite(options().exchange),
                                        cite(found->topic));
        }
    }

    void take(const amqp_method_t& method, Tally& tally) const {
        if (method.id == AMQP_BASIC_ACK_METHOD) {
            const auto& ack = *static_cast<const amqp_basic_ack_t*>(method.decoded);
            take_confirmation(tally, ack.delivery_tag, ack.multiple != 0, true);
        } else if (method.id == AMQP_BASIC_NACK_METHOD) {
            const auto& nack = *static_cast<const amqp_basic_nack_t*>(method.decoded);
            take_confirmation(tally, nack.delivery_tag, nack.multiple != 0, false);
        } else if (method.id == AMQP_BASIC_RETURN_METHOD) {
            take_return(tally);
        } else if (const auto reason = closing_reason(method)) {
            reason->starts_with("PRECONDITION_FAILED - message size") ? refuse(*reason) : outage(*reason);
        }
    }

    void settle(std::span<SinkRecord> wave, Patience& patience) override {
        set_socket_option(IPPROTO_TCP, TCP_CORK, 0);
        Tally tally{wave};
        const timeval step = to_timeval(Patience::step);
        while (tally.first_open < wave.size()) {
            amqp_maybe_release_buffers(connection_.get());
            amqp_frame_t frame{};
            const int status = amqp_simple_wait_frame_noblock(connection_.get(), &frame, &step);
            if (status == AMQP_STATUS_TIMEOUT && patience.is_over()) {
                outage("no confirmation came in time; it may be short of memory or disk space");
            }
            if (status != AMQP_STATUS_TIMEOUT) {
                check(status);
                patience.renew();
            }
            if (status == AMQP_STATUS_OK && frame.frame_type == AMQP_FRAME_METHOD) {
                take(frame.payload.method, tally);
            }
        }
        first_tag_ += wave.size();
        if (!tally.failure.empty()) {
            outage(tally.failure);
        }
    }

    std::unique_ptr<amqp_connection_state_t_, decltype(&amqp_destroy_connection)> connection_{nullptr,
                                                                                              &amqp_destroy_connection};
    std::size_t attempts_ = 0;
    /// The server's number for the first message of the wave.
    std::uint64_t first_tag_ = 1;
    std::vector<amqp_table_entry_t> table_;
};

}  // namespace

std::shared_ptr<Sink> make_rabbitmq_sink(const SinkAddress& address, const SinkOptions& options) {
    return std::make_shared<RabbitSink>(address, options);
}

}  // namespace rowcast

#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "rowcast/change.hpp"

/// Where a relay sends its entries, and in what form. See docs/relays.md.
namespace rowcast {

/// For an address whose scheme asks for TLS. The files are in PEM format.
struct SinkTls {
    /// The authorities to trust; if empty, the system's.
    std::string ca_file{};
    /// The relay's own certificate and key, for a server that asks for them.
    std::string certificate_file{};
    std::string key_file{};
    /// Check the server's certificate and name.
    bool verify = true;
};

/// One of the built-in sinks. Setting an option that belongs to another kind of sink is an error.
struct SinkOptions {
    /// `kafka://HOST/TOPIC`, `amqp://HOST/VHOST`, `nats://HOST/SUBJECT`, `redis://HOST/STREAM` or `http://…`. With TLS
    /// the schemes are `kafka+tls`, `amqps`, `nats+tls` and `https`.
    std::string url{};
    /// The topic, routing key, subject or stream, unless `url` has it. It may hold `{table}`, `{op}`, `{type}`,
    /// `{key}`, `{feed}` and `{relay}`.
    std::string topic{};
    /// In place of those in `url`.
    std::string user{};
    std::string password{};
    SinkTls tls{};
    /// A sink that answers nothing for this long is down.
    std::chrono::milliseconds timeout = std::chrono::seconds{15};

    /// Kafka: librdkafka's settings, except those that the guarantees rest on.
    std::map<std::string, std::string> properties{};
    /// RabbitMQ: if empty, the default exchange, where the routing key is a queue's name.
    std::string exchange{};
    /// NATS: a `.creds` file.
    std::string credentials_file{};
    /// Redis: trim each stream to about this many entries.
    std::optional<std::int64_t> max_length{};
    /// Webhook: `whsec_…` keys. Each request is signed with all of them, so that they can be rotated.
    std::vector<std::string> secrets{};
    /// Webhook: send JSON arrays of up to this many entries, and not one entry a request.
    std::optional<std::int64_t> batch{};
    /// Webhook: added to each request.
    std::map<std::string, std::string> headers{};
    /// Webhook: the statuses that refuse an entry for what it is. By default 413 and 422.
    std::optional<std::vector<std::int64_t>> refused_statuses{};
};

/// An entry before it is serialized.
struct RelayEvent {
    /// Equal for a delivery and its duplicate, as `Origin::id`.
    std::string_view id{};
    std::string_view relay{};
    std::string_view feed{};
    Op op = Op::insert;
    std::int64_t position = 0;
    Timestamp time{};
    /// Empty for a message, and for a gap that concerns a whole named feed.
    std::string_view table{};
    /// A message's event type, if it has one.
    std::string_view type{};
    /// A row's primary key as a JSON object, or a message's key.
    std::optional<std::string_view> key{};
    /// A message's payload. For any other entry, the object that `rowcast watch` prints.
    std::string_view json{};
};

/// Turns entries into bodies. A relay makes one call at a time. Throwing Refused refuses the entry; after any other
/// exception it is tried again.
class Serializer {
public:
    virtual ~Serializer() = default;

    /// Appends the body to `out`, and returns its media type. The views in `event` last for the call.
    virtual std::string_view serialize(const RelayEvent& event, std::string& out) = 0;
};

/// Called like a Serializer.
class Compressor {
public:
    virtual ~Compressor() = default;

    /// Appends the compressed `body` to `out`, and returns the value for the `content-encoding` header.
    virtual std::string_view compress(std::string_view body, std::string& out) = 0;
};

/// An entry as it is sent. Its views last until `Sink::send` ends.
struct SinkRecord {
    struct Header {
        std::string_view name;
        std::string_view value;
    };

    std::string_view id{};
    std::string_view relay{};
    /// `SinkOptions::topic`, filled in.
    std::string_view topic{};
    std::optional<std::string_view> key{};
    std::string_view content_type{};
    /// Empty if the body is not compressed.
    std::string_view content_encoding{};
    /// rowcast's own, which repeat the id and the two above, and then the publisher's.
    std::span<const Header> headers{};
    std::string_view body{};
    /// See `Sink::send`.
    bool delivered = false;
};

/// A destination. A relay makes one call at a time, from its own threads.
class Sink {
public:
    virtual ~Sink() = default;

    /// Sends the records in order, and returns once the destination has made itself responsible for all of them.
    ///
    /// Throw Refused if it can never take one of them for what that is; the relay then sends them singly to find out
    /// which. Any other exception is an outage, and they are sent again after a pause. In both cases those on which
    /// `delivered` was set are not sent again. `stop` asks for an early end, by any exception.
    virtual void send(std::span<SinkRecord> records, const std::stop_token& stop) = 0;

    /// The most records that one call may get.
    [[nodiscard]] virtual std::size_t capacity() const { return std::numeric_limits<std::size_t>::max(); }
};

}  // namespace rowcast

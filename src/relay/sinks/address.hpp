#pragma once

#include <string>
#include <vector>

#include "rowcast/sink.hpp"

namespace rowcast {

enum class SinkKind : std::uint8_t { kafka, rabbitmq, nats, redis, webhook };

/// "Kafka".
std::string_view name_of(SinkKind kind);

/// A sink's URL, taken apart and joined with the options that can stand in for its parts.
struct SinkAddress {
    struct Host {
        /// An IPv6 address has no brackets here.
        std::string name;
        int port;

        [[nodiscard]] std::string text() const;
    };

    /// Throws an Error that does not repeat the URL, if it or an option does not fit the kind of sink.
    explicit SinkAddress(const SinkOptions& options);

    /// Names the sink in messages, with nothing secret: "Kafka at 127.0.0.1:9092".
    [[nodiscard]] std::string label() const;

    SinkKind kind = SinkKind::webhook;
    bool tls = false;
    std::vector<Host> hosts;
    std::string user;
    std::string password;
    /// RabbitMQ's virtual host, Redis's database, or a webhook's URL without its credentials.
    std::string place;
    std::string topic;

private:
    void read_path(std::string path, const SinkOptions& options);
};

}  // namespace rowcast

#pragma once

#include <memory>

#include "relay/sinks/address.hpp"
#include "relay/topic.hpp"
#include "rowcast/relay.hpp"

namespace rowcast {

/// A relay's sink, and how records are made for it.
struct Destination {
    std::shared_ptr<Sink> sink;
    TopicTemplate topic;
    /// For each body; null if there is no compression, or if the sink compresses whole batches.
    std::shared_ptr<Compressor> compressor;
    /// Differs between destinations, and not between passwords. May be secret.
    std::string identity;
};

/// Connects to nothing, and neither do the functions below. They throw Error for options that are wrong.
Destination make_destination(const RelayOptions& options);

std::shared_ptr<Sink> make_kafka_sink(const SinkAddress& address, const SinkOptions& options);
std::shared_ptr<Sink> make_rabbitmq_sink(const SinkAddress& address, const SinkOptions& options);
std::shared_ptr<Sink> make_nats_sink(const SinkAddress& address, const SinkOptions& options);
std::shared_ptr<Sink> make_redis_sink(const SinkAddress& address, const SinkOptions& options);
std::shared_ptr<Sink> make_webhook_sink(const SinkAddress& address, const SinkOptions& options,
                                        std::shared_ptr<Compressor> batch_compressor);

/// What a template gives for an ordinary entry, so that a sink can check the parts that the user wrote.
std::string sample_topic(std::string_view topic);

}  // namespace rowcast

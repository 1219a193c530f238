#include "relay/sinks/sinks.hpp"

#include "base/errors.hpp"
#include "relay/formats/formats.hpp"

namespace rowcast {
namespace {

std::shared_ptr<Sink> make_sink(const SinkAddress& address, [[maybe_unused]] const SinkOptions& options,
                                [[maybe_unused]] const std::shared_ptr<Compressor>& batch_compressor) {
#ifdef ROWCAST_WITH_KAFKA
    if (address.kind == SinkKind::kafka) {
        return make_kafka_sink(address, options);
    }
#endif
#ifdef ROWCAST_WITH_RABBITMQ
    if (address.kind == SinkKind::rabbitmq) {
        return make_rabbitmq_sink(address, options);
    }
#endif
#ifdef ROWCAST_WITH_NATS
    if (address.kind == SinkKind::nats) {
        return make_nats_sink(address, options);
    }
#endif
#ifdef ROWCAST_WITH_REDIS
    if (address.kind == SinkKind::redis) {
        return make_redis_sink(address, options);
    }
#endif
#ifdef ROWCAST_WITH_WEBHOOK
    if (address.kind == SinkKind::webhook) {
        return make_webhook_sink(address, options, batch_compressor);
    }
#endif
    fail(ErrorKind::input, "This build of rowcast cannot send to {}. Turn its ROWCAST_WITH_ option on.",
         name_of(address.kind));
}

}  // namespace

std::string sample_topic(std::string_view topic) {
    std::string sample;
    TopicTemplate{topic, true}.append(sample, {});
    return sample;
}

Destination make_destination(const RelayOptions& options) {
    const SinkOptions& to = options.to;
    auto compressor = options.compressor ? options.compressor : make_compressor(options.compression);
    if (options.sink) {
        return {options.sink, {to.topic, false}, compressor, to.topic};
    }
    const SinkAddress address{to};
    const bool is_json = options.format == BodyFormat::json || options.format == BodyFormat::cloudevents;
    if (to.batch && (!is_json || options.serializer)) {
        fail(ErrorKind::input, "A webhook's batch is a JSON array, so its format must be json or cloudevents.");
    }
    return {make_sink(address, to, to.batch ? compressor : nullptr),
            {address.topic, address.kind == SinkKind::kafka},
            to.batch ? nullptr : compressor,
            fmt::format("{}\n{}\n{}\n{}", address.label(), address.place, to.exchange, address.topic)};
}

}  // namespace rowcast

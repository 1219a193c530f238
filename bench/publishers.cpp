#include "publishers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "support/broker_clients.hpp"
#include "wire/http_client.hpp"
#include "wire/webhook_signature.hpp"

namespace rowcast::bench {
namespace {

using namespace testing;

struct Labels {
    static inline std::int64_t count = 0;

    std::string id = fmt::format("{}-0123456789abcdef", ++count);
    std::string key = std::to_string(count % 10'000);
    std::array<std::pair<const char*, const char*>, 4> headers{{{"rowcast-id", id.c_str()},
                                                                {"rowcast-op", "message"},
                                                                {"content-type", "application/json"},
                                                                {"rowcast-key", key.c_str()}}};
};

class KafkaPublisher final : public LibraryPublisher {
public:
    explicit KafkaPublisher(const std::string& servers) {
        rd_kafka_conf_t* settings = rd_kafka_conf_new();
        for (const auto& [name, value] : {std::pair{"bootstrap.servers", servers.c_str()},
                                          {"enable.idempotence", "true"},
                                          {"partitioner", "murmur2"},
                                          {"socket.nagle.disable", "true"}}) {
            rd_kafka_conf_set(settings, name, value, nullptr, 0);
        }
        rd_kafka_conf_set_log_cb(settings, nullptr);
        rd_kafka_conf_set_dr_msg_cb(settings, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
            demand(message->err == RD_KAFKA_RESP_ERR_NO_ERROR, "Kafka did not take a message");
        });
        producer_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, settings, nullptr, 0));
    }

    void send(std::string_view body) override {
        const Labels labels;
        rd_kafka_headers_t* headers = rd_kafka_headers_new(3);
        for (const auto& [name, value] : std::span{labels.headers}.first(3)) {
            rd_kafka_header_add(headers, name, -1, value, -1);
        }
        demand(rd_kafka_producev(producer_.get(), RD_KAFKA_VTYPE_TOPIC, "events", RD_KAFKA_VTYPE_MSGFLAGS,
                                 RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, labels.key.data(), labels.key.size(),
                                 RD_KAFKA_VTYPE_VALUE, body.data(), body.size(), RD_KAFKA_VTYPE_HEADERS, headers,
                                 RD_KAFKA_VTYPE_END) == RD_KAFKA_RESP_ERR_NO_ERROR,
               "cannot produce");
    }

    void confirm() override { rd_kafka_flush(producer_.get(), -1); }

private:
    Owned<rd_kafka_t> producer_{nullptr, &rd_kafka_destroy};
};

class RabbitPublisher final : public LibraryPublisher {
public:
    explicit RabbitPublisher(int port) : connection_(connect_rabbitmq(port)) {
        amqp_confirm_select(connection_.get(), 1);
    }

    void send(std::string_view body) override {
        const Labels labels;
        std::array<amqp_table_entry_t, 4> table{};
        std::ranges::transform(labels.headers, table.begin(), [](const auto& header) {
            return amqp_table_entry_t{amqp_cstring_bytes(header.first),
                                      {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(header.second)}}};
        });
        amqp_basic_properties_t properties{};
        properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_HEADERS_FLAG;
        properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
        properties.message_id = amqp_cstring_bytes(labels.id.c_str());
        properties.headers = {table.size(), table.data()};
        demand(amqp_basic_publish(connection_.get(), 1, amqp_empty_bytes, amqp_cstring_bytes("events"), 1, 0,
                                  &properties, {body.size(), const_cast<char*>(body.data())}) == AMQP_STATUS_OK,
               "cannot publish");
        ++sent_;
    }

    void confirm() override {
        while (confirmed_ < sent_) {
            amqp_frame_t frame{};
            demand(amqp_simple_wait_frame(connection_.get(), &frame) == AMQP_STATUS_OK &&
                       frame.payload.method.id == AMQP_BASIC_ACK_METHOD,
                   "RabbitMQ did not take a message");
            confirmed_ =
                std::max(confirmed_, static_cast<amqp_basic_ack_t*>(frame.payload.method.decoded)->delivery_tag);
            amqp_maybe_release_buffers(connection_.get());
        }
    }

private:
    Owned<amqp_connection_state_t_, int> connection_;
    std::uint64_t sent_ = 0;
    std::uint64_t confirmed_ = 0;
};

class NatsPublisher final : public LibraryPublisher {
public:
    explicit NatsPublisher(int port) : client_(port, false) {}

    void send(std::string_view body) override {
        natsMsg* message = message_for(body);
        demand(js_PublishMsgAsync(client_.streams.get(), &message, nullptr) == NATS_OK, "cannot publish");
    }

    void confirm() override { demand(js_PublishAsyncComplete(client_.streams.get(), nullptr) == NATS_OK, "no answer"); }

    void send_confirmed(std::string_view body) override {
        const Owned<natsMsg> message{message_for(body), &natsMsg_Destroy};
        demand(js_PublishMsg(nullptr, client_.streams.get(), message.get(), nullptr, nullptr) == NATS_OK, "no answer");
    }

private:
    static natsMsg* message_for(std::string_view body) {
        const Labels labels;
        natsMsg* message = nullptr;
        natsMsg_Create(&message, "events", nullptr, body.data(), static_cast<int>(body.size()));
        natsMsgHeader_Set(message, "Nats-Msg-Id", labels.id.c_str());
        for (const auto& [name, value] : labels.headers) {
            natsMsgHeader_Set(message, name, value);
        }
        return message;
    }

    NatsClient client_;
};

class RedisPublisher final : public LibraryPublisher {
public:
    explicit RedisPublisher(int port) : connection_(connect_redis(port)) {}

    void send(std::string_view body) override {
        const Labels labels;
        redisAppendCommand(
            connection_.get(),
            "XADD events * rowcast-id %s rowcast-op message content-type application/json rowcast-key %s "
            "body %b",
            labels.id.c_str(), labels.key.c_str(), body.data(), body.size());
        ++unanswered_;
    }

    void confirm() override {
        for (void* reply = nullptr; unanswered_ > 0; --unanswered_) {
            demand(redisGetReply(connection_.get(), &reply) == REDIS_OK &&
                       static_cast<redisReply*>(reply)->type == REDIS_REPLY_STRING,
                   "Redis did not take a message");
            freeReplyObject(reply);
        }
    }

private:
    Owned<redisContext> connection_;
    int unanswered_ = 0;
};

class WebhookPublisher final : public LibraryPublisher {
public:
    explicit WebhookPublisher(std::string url) : url_(std::move(url)) {}

    void send(std::string_view body) override {
        const Labels labels;
        HttpHeaders headers = signer_.headers(labels.id, body);
        headers.insert(headers.end(), labels.headers.begin(), labels.headers.end());
        demand(client_.send({url_, headers, body}).status == 200, "the webhook did not take a message");
    }

    void confirm() override {}

private:
    std::string url_;
    WebhookSigner signer_{Words{WebhookServer::secret}};
    HttpClient client_;
};

}  // namespace

std::unique_ptr<LibraryPublisher> LibraryPublisher::make(const std::string& kind, const Broker& broker) {
    if (kind == "kafka") {
        return std::make_unique<KafkaPublisher>(dynamic_cast<const KafkaCluster&>(broker).servers());
    }
    if (kind == "rabbitmq") {
        return std::make_unique<RabbitPublisher>(broker.port());
    }
    if (kind == "nats") {
        return std::make_unique<NatsPublisher>(broker.port());
    }
    if (kind == "redis") {
        return std::make_unique<RedisPublisher>(broker.port());
    }
    return std::make_unique<WebhookPublisher>(broker.url());
}

}  // namespace rowcast::bench

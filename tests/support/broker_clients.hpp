#pragma once

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_tcp_socket.h>
#endif
#include <hiredis/hiredis.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <nats/nats.h>

#include <memory>
#include <stdexcept>

/// Connections of the brokers' own libraries to the servers of brokers.hpp.
namespace rowcast::testing {

template <class T, class Result = void>
using Owned = std::unique_ptr<T, Result (*)(T*)>;

inline void demand(bool holds, const char* otherwise) {
    if (!holds) {
        throw std::runtime_error(otherwise);
    }
}

/// With channel 1 open.
Owned<amqp_connection_state_t_, int> connect_rabbitmq(int port);

struct NatsClient {
    NatsClient(int port, bool tls);

    Owned<natsConnection> connection{nullptr, &natsConnection_Destroy};
    Owned<jsCtx> streams{nullptr, &jsCtx_Destroy};
};

Owned<redisContext> connect_redis(int port);

}  // namespace rowcast::testing

#pragma once

#include <boost/core/type_name.hpp>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "rowcast/database.hpp"
#include "rowcast/detail/encode.hpp"
#include "rowcast/feed_options.hpp"
#include "rowcast/pending.hpp"

namespace rowcast {

/// Creates a feed for published messages unless it exists, and stores the options. Blocks, and throws Error.
void declare_feed(const Database& db, std::string_view name, const FeedOptions& options = {});

/// What a message carries besides its payload.
struct Envelope {
    /// Messages with one key stay in order in a broker.
    std::optional<std::string> key{};
    /// The event type. For a described struct it defaults to the struct's own name.
    std::optional<std::string> type{};
    /// With no `traceparent` among them, that of the calling thread's active span is added.
    std::map<std::string, std::string> headers{};
};

/// How many bytes of messages may wait for their commit, and for how long while the database is away.
struct SendBuffer {
    std::size_t bytes = 32 << 20;
    std::chrono::milliseconds patience = std::chrono::seconds{30};
};

namespace detail {

struct Publication {
    std::string payload;
    Envelope envelope;
};

template <class T>
Publication publication(const T& payload, Envelope envelope) {
    if (boost::describe::has_describe_members<T>::value && !envelope.type) {
        const std::string name = boost::core::type_name<T>();
        envelope.type = name.substr(name.rfind(':', name.find('<')) + 1);
    }
    return {encoded(payload).json, std::move(envelope)};
}

}  // namespace detail

class Committer;

/// Publishes outside any transaction of the caller's; for that, see rowcast/postgres.hpp, sqlserver.hpp and sqlite.hpp.
/// What arrives during one commit goes into the next, in order. A commit whose outcome is unknown is repeated, and
/// counts once. Thread-safe.
class Publisher {
public:
    /// The feed must have been declared.
    Publisher(Database db, std::string_view feed, SendBuffer buffer = {});
    Publisher(const Publisher&) = delete;
    Publisher& operator=(const Publisher&) = delete;
    /// Commits what is waiting, with one more try if the database is away.
    ~Publisher();

    /// The payload is anything that a row's member may be; pass JSON text as a Json. The result is ready when the
    /// message is durable, or has failed. While the buffer is full this blocks, or fails if the database is away.
    template <class T>
    Pending<> publish(const T& payload, Envelope envelope = {}) {
        return append(detail::publication(payload, std::move(envelope)));
    }

private:
    Pending<> append(detail::Publication publication);

    Database db_;
    std::unique_ptr<Committer> committer_;
};

}  // namespace rowcast

#pragma once

#include "crowd.hpp"
#include "support/script.hpp"
#include "support/test_database.hpp"

namespace rowcast::bench {

/// Numbered messages, of which every client checks that it gets its own in order.
struct Load {
    std::size_t clients = 1000;
    Dialect dialect = Dialect::json;
    /// Each message goes to all, or else to one client.
    bool to_all = true;
    bool joins_groups = false;
    std::size_t size = 200;
    std::int64_t senders = 1;
    std::int64_t in_flight = 2000;
};

struct Throughput {
    double deliveries = 0;
    /// The receiving server's processor time for each, in nanoseconds.
    double cost = 0;
    double bytes = 0;
};

/// For three seconds. The senders are clients of `from`, which may be `to`.
Throughput measure_load(testing::WebServer& from, testing::WebServer& to, const Load& load);

/// Reads until each client has got a message with `sign` near its end. Returns the bytes that came.
std::size_t await_sign(Crowd& crowd, const std::string& sign);

/// bench_hub, whose arguments servers/hub.cpp describes.
testing::WebServer start_hub(const testing::TestDatabase& database,
                             const testing::Words& arguments = {"all", "1", "1"});

/// ASP.NET Core SignalR, warmed up.
std::unique_ptr<testing::WebServer> start_signalr_peer();

/// The number with which a message's text ends, or -1 for a message such as a ping.
std::int64_t number_in(std::string_view message, Dialect dialect);

}  // namespace rowcast::bench

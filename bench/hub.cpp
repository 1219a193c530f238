#include <atomic>
#include <thread>

#include "hub_load.hpp"
#include "measure.hpp"
#include "support/network.hpp"

namespace rowcast::bench {
namespace {

/// At 200 broadcasts a second to 1,000 clients, in milliseconds.
double broadcast_p99(WebServer& server) {
    constexpr std::int64_t count = 800;
    Crowd crowd{server.url(), "bench", 1000};
    std::vector<std::atomic<Instant>> sent_at(count);
    std::vector<double> delays;
    delays.reserve(count * crowd.size());
    const std::jthread sender{[&] {
        const Instant start = Clock::now() + 200ms;
        for (std::int64_t number = 0; number < count; ++number) {
            std::this_thread::sleep_until(start + (number * 5ms));
            sent_at[number] = Clock::now();
            crowd.call(0, "Broadcast", fmt::format(R"("{:x<188}{:012}")", "", number));
        }
    }};
    while (delays.size() < count * crowd.size()) {
        crowd.read(
            [&](std::size_t /*client*/, std::string_view message) {
                if (const std::int64_t number = number_in(message, Dialect::json); number >= 0) {
                    delays.push_back(
                        std::chrono::duration<double, std::milli>{Clock::now() - sent_at.at(number).load()}.count());
                }
            },
            100ms);
    }
    return percentile(delays, 0.99);
}

/// In KB, for a server that has just started.
double memory_per_connection(WebServer& server) {
    const Crowd first{server.url(), "bench", 100};
    const std::int64_t before = server.process().peak_memory();
    const Crowd crowd{server.url(), "bench", 10'000};
    std::this_thread::sleep_for(2s);
    return static_cast<double>(server.process().peak_memory() - before) / 1e7;
}

/// Messages a second with one commit for each, behind a row that hands out their numbers.
double counter_row_rate(const PostgresDatabase& database) {
    database.connect()->run(
        "CREATE TABLE counter AS SELECT 0::bigint AS id; CREATE TABLE messages (id bigint PRIMARY KEY, payload text)");
    std::atomic<int> count = 0;
    const double seconds = seconds_of([&] {
        std::vector<std::jthread> senders(8);
        for (std::jthread& sender : senders) {
            sender = std::jthread{[&, end = Clock::now() + 3s] {
                for (const auto client = database.connect(); Clock::now() < end; ++count) {
                    client->run(
                        "WITH next AS (UPDATE counter SET id = id + 1 RETURNING id) INSERT INTO messages SELECT id, "
                        "repeat('x', 200) FROM next");
                }
            }};
        }
    });
    return count / seconds;
}

}  // namespace

void hub_fan_out() {
    const PostgresDatabase database{server_on(Disk::fast)};
    WebServer ours = start_hub(database);
    const double own_memory = memory_per_connection(ours);
    const double peer_memory = [] {
        WebServer fresh{{ROWCAST_SOURCE "/scripts/dotnet", ROWCAST_BUILD "/dotnet/peer/Peer.dll"}};
        return memory_per_connection(fresh);
    }();
    const auto peer = start_signalr_peer();
    std::array<std::vector<double>, 2> costs;
    const auto rate = [&](WebServer& server, std::size_t index) {
        const Throughput result = measure_load(server, server, {});
        costs.at(index).push_back(result.cost);
        return result.deliveries;
    };
    const auto results = medians({[&] { return rate(ours, 0); }, [&] { return rate(*peer, 1); },
                                  [&] { return broadcast_p99(ours); }, [&] { return broadcast_p99(*peer); }});
    const double own_cost = percentile(costs[0], 0.5);
    const double peer_cost = percentile(costs[1], 0.5);
    report_lead("hub: deliveries to 1,000 clients, times ASP.NET's", results[0] / results[1], 5,
                fmt::format("{:.0f} against {:.0f} a second", results[0], results[1]));
    report_at_most("hub: processor time per delivery, of ASP.NET's", own_cost / peer_cost, 0.125,
                   fmt::format("{:.0f} against {:.0f} ns", own_cost, peer_cost));
    report_at_most("hub: p99 at 200 broadcasts a second, of ASP.NET's", results[2] / results[3], 1,
                   fmt::format("{:.1f} against {:.1f} ms", results[2], results[3]));
    report_at_most("hub: memory per idle connection, of ASP.NET's", own_memory / peer_memory, 0.333,
                   fmt::format("{:.1f} against {:.1f} KB", own_memory, peer_memory));
}

void hub_backplane() {
    const PostgresDatabase fast{server_on(Disk::fast)};
    const PostgresDatabase slow{server_on(Disk::slow)};
    std::array ours{start_hub(fast), start_hub(fast), start_hub(slow), start_hub(slow)};
    const std::string redis_port = std::to_string(free_port());
    const Process redis{{"redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""}};
    await_port(std::stoi(redis_port));
    const Words node{"node", ROWCAST_SOURCE "/bench/peers/socketio/server.js", redis_port};
    std::array peers{WebServer{node}, WebServer{node}};
    const auto rates = medians(
        {[&] { return measure_load(ours[0], ours[1], {.clients = 1}).deliveries; },
         [&] { return measure_load(peers[0], peers[1], {.clients = 1, .dialect = Dialect::socket_io}).deliveries; },
         [&] { return measure_load(ours[2], ours[3], {.clients = 1}).deliveries; }});
    const double counter_row = counter_row_rate(slow);
    report_lead("hub: server to server, times Socket.IO on Redis", rates[0] / rates[1], 2,
                fmt::format("{:.0f} against {:.0f} a second", rates[0], rates[1]));
    report_lead("hub: the same on the slow disk, times a counter row", rates[2] / counter_row, 100,
                fmt::format("{:.0f} against {:.0f} a second", rates[2], counter_row));
}

void hub_variants() {
    const std::vector<std::tuple<std::string, Words, Load>> variants{
        {"MessagePack, to 1,000 clients", {"all", "1", "1"}, {.dialect = Dialect::messagepack}},
        {"Server-Sent Events, to 1,000 clients", {"all", "1", "1"}, {.dialect = Dialect::event_stream}},
        {"30 KB messages, to 1,000 clients", {"all", "1", "1"}, {.size = 30'000, .in_flight = 16}},
        {"30 KB messages, to 1 client", {"all", "1", "1"}, {.clients = 1, .size = 30'000, .in_flight = 100}},
        {"MessagePack, to 1 client", {"all", "1", "1"}, {.clients = 1, .dialect = Dialect::messagepack}},
        {"20 senders, to 1 client", {"all", "1", "1"}, {.clients = 1, .senders = 20}},
        {"10,000 groups of one client", {"groups", "10000", "1"}, {.to_all = false, .joins_groups = true}},
        {"1,000 users", {"users", "1000", "1"}, {.to_all = false}},
        {"1,000 users, 4 shards", {"users", "1000", "4"}, {.to_all = false}}};
    for (const auto& [name, arguments, load] : variants) {
        const PostgresDatabase database{server_on(Disk::fast)};
        WebServer from = start_hub(database, arguments);
        WebServer to = start_hub(database, arguments);
        const Throughput result = measure_load(from, to, load);
        report("hub: " + name,
               fmt::format("{:.0f} deliveries and {:.0f} MB a second", result.deliveries, result.bytes / 1e6));
    }
    const auto sqlite = database_on("sqlite");
    std::array servers{start_hub(*sqlite), start_hub(*sqlite)};
    for (const std::size_t clients : {1, 1000}) {
        report(fmt::format("hub: through SQLite, to {} clients", clients),
               fmt::format("{:.0f} deliveries a second",
                           measure_load(servers[0], servers[1], {.clients = clients}).deliveries));
    }
}

}  // namespace rowcast::bench

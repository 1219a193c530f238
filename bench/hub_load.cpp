#include "hub_load.hpp"

#include <cstring>
#include <thread>

#include "measure.hpp"

namespace rowcast::bench {

std::int64_t number_in(std::string_view message, Dialect dialect) {
    if (message.size() < 100) {
        return -1;
    }
    const std::size_t after = dialect == Dialect::messagepack ? 1 : (dialect == Dialect::socket_io ? 2 : 3);
    // Its last eight digits, converted in one word.
    std::uint64_t digits = 0;
    std::memcpy(&digits, &message[message.size() - after - sizeof digits], sizeof digits);
    digits = ((digits & 0x0F0F0F0F0F0F0F0FU) * 2561) >> 8U;
    digits = ((digits & 0x00FF00FF00FF00FFU) * 6553601) >> 16U;
    return static_cast<std::int64_t>(((digits & 0x0000FFFF0000FFFFU) * 42949672960001U) >> 32U);
}

Throughput measure_load(WebServer& from, WebServer& to, const Load& load) {
    Crowd crowd{to.url(), "bench", load.clients, load.dialect};
    Crowd senders{from.url(), "bench", static_cast<std::size_t>(load.senders),
                  load.dialect == Dialect::socket_io ? load.dialect : Dialect::json, true};
    const auto clients = static_cast<std::int64_t>(load.clients);
    for (std::size_t client = 0; load.joins_groups && client < load.clients; ++client) {
        crowd.call(client, "Join", std::to_string(clients));
    }
    std::this_thread::sleep_for(300ms);

    const std::int64_t copies = load.to_all ? clients : 1;
    const std::int64_t step = load.to_all ? load.senders : clients;
    const std::int64_t part = load.in_flight / 4 / load.senders;
    std::vector<std::int64_t> latest(load.clients * static_cast<std::size_t>(load.senders), -1);
    std::int64_t sent = 0;
    std::int64_t received = 0;
    std::size_t bytes = 0;
    const Crowd::Take check = [&](std::size_t client, std::string_view message) {
        if (const std::int64_t number = number_in(message, load.dialect); number >= 0) {
            std::int64_t& last = latest[load.senders == 1 ? client : (client * load.senders) + (number % load.senders)];
            if (last < 0 ? number >= step : number != last + step) {
                throw std::runtime_error(fmt::format("a client got message {} after {}", number, last));
            }
            last = number;
            ++received;
            bytes += message.size();
        }
    };
    const Duration used_before = processor_time(to.process().id());
    const Instant start = Clock::now();
    while (Clock::now() < start + 3s || received < sent * copies) {
        for (; Clock::now() < start + 3s && (sent + (part * load.senders) - load.in_flight) * copies <= received;
             sent += part * load.senders) {
            for (std::int64_t sender = 0; sender < load.senders; ++sender) {
                senders.call(static_cast<std::size_t>(sender), "Burst",
                             fmt::format("{},{},{},{}", sent + sender, part, load.senders, load.size));
            }
        }
        crowd.read(check, 100ms);
        senders.read([](std::size_t /*client*/, std::string_view /*message*/) {}, 0ms);
        if (Clock::now() > start + 1min) {
            throw std::runtime_error("messages were lost: " + to.log());
        }
    }
    const double seconds = std::chrono::duration<double>{Clock::now() - start}.count();
    const auto count = static_cast<double>(received);
    return {count / seconds, static_cast<double>((processor_time(to.process().id()) - used_before) / 1ns) / count,
            static_cast<double>(bytes) / seconds};
}

std::size_t await_sign(Crowd& crowd, const std::string& sign) {
    std::size_t bytes = 0;
    std::size_t left = crowd.size();
    const Crowd::Take take = [&](std::size_t /*client*/, std::string_view message) {
        bytes += message.size();
        const std::string_view end = message.substr(message.size() - std::min<std::size_t>(message.size(), 250));
        left -= end.find(sign) != std::string_view::npos ? 1 : 0;
    };
    const Instant deadline = Clock::now() + 1min;
    while (left > 0) {
        crowd.read(take, 100ms);
        if (Clock::now() > deadline) {
            throw std::runtime_error("a client never got " + sign);
        }
    }
    return bytes;
}

WebServer start_hub(const TestDatabase& database, const Words& arguments) {
    Words command{ROWCAST_BUILD "/bench/bench_hub", database.address()};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return WebServer{command};
}

std::unique_ptr<WebServer> start_signalr_peer() {
    auto peer =
        std::make_unique<WebServer>(Words{ROWCAST_SOURCE "/scripts/dotnet", ROWCAST_BUILD "/dotnet/peer/Peer.dll"});
    measure_load(*peer, *peer, {});
    measure_load(*peer, *peer, {});
    return peer;
}

}  // namespace rowcast::bench

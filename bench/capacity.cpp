// What a hub's servers cost their database.
#include <algorithm>
#include <list>
#include <thread>

#include "hub_load.hpp"
#include "measure.hpp"

namespace rowcast::bench {
namespace {

/// Servers with one client each. The first one's client broadcasts.
class Fleet {
public:
    explicit Fleet(std::size_t size) {
        while (servers_.size() < size) {
            crowds_.emplace_back(servers_.emplace_back(start_hub(database_)).url(), "bench", 1);
        }
    }

    [[nodiscard]] Words sessions() const {
        return admin_->run("SELECT pid FROM pg_stat_activity WHERE application_name = 'rowcast'");
    }

    /// The share of a core that the database spends on the servers' sessions meanwhile.
    double database_load(const std::function<void()>& work) const {
        const auto used = [&] {
            Duration sum{};
            std::ranges::for_each(sessions(), [&](const std::string& id) { sum += processor_time(std::stoi(id)); });
            return sum;
        };
        const Duration before = used();
        const double seconds = seconds_of(work);
        return std::chrono::duration<double>{used() - before}.count() / seconds;
    }

    /// Broadcasts `burst` messages at each interval, unless 4,000 are on their way. Returns those a second that all
    /// got.
    double broadcast(std::int64_t burst, Duration interval) {
        const auto clients = std::ssize(crowds_);
        std::int64_t sent = 0;
        std::int64_t received = 0;
        const Crowd::Take count = [&](std::size_t /*client*/, std::string_view message) {
            received += number_in(message, Dialect::json) >= 0 ? 1 : 0;
        };
        const Instant start = Clock::now();
        for (Instant due = start; Clock::now() < start + 4s || received < sent * clients;
             std::this_thread::sleep_for(1ms)) {
            for (; due <= Clock::now() && Clock::now() < start + 4s && sent - (received / clients) < 4000;
                 due += interval) {
                crowds_.front().call(0, "Burst", fmt::format("{},{},1,200", sent, burst));
                sent += burst;
            }
            std::ranges::for_each(crowds_, [&](Crowd& crowd) { crowd.read(count, 0ms); });
            if (Clock::now() > start + 1min) {
                throw std::runtime_error("messages were lost");
            }
        }
        return static_cast<double>(sent) / std::chrono::duration<double>{Clock::now() - start}.count();
    }

private:
    PostgresDatabase database_{server_on(Disk::fast)};
    std::unique_ptr<Client> admin_ = server_on(Disk::fast).admin();
    std::list<WebServer> servers_;
    std::list<Crowd> crowds_;
};

}  // namespace

void hub_capacity() {
    for (const std::size_t size : {2, 16}) {
        Fleet fleet{size};
        std::this_thread::sleep_for(2s);
        const std::string title = fmt::format("{} hub servers, ", size);
        report(title + "idle", fmt::format("{:.3f} of a core in the database",
                                           fleet.database_load([] { std::this_thread::sleep_for(5s); })));
        for (const auto& [pace, burst, interval] : {std::tuple{"20 a second", 1, 50ms},
                                                    {"200 a second", 1, 5ms},
                                                    {"10,000 a second", 10, 1ms},
                                                    {"flat out", 500, 0ms}}) {
            double rate = 0;
            const double load = fleet.database_load([&] { rate = fleet.broadcast(burst, interval); });
            report(title + pace,
                   fmt::format("{:.3f} of a core in the database, {:.0f} messages a second, {} connections", load, rate,
                               fleet.sessions().size()));
        }
    }
}

}  // namespace rowcast::bench

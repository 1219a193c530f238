#include <thread>

#include "base/text.hpp"
#include "hub_load.hpp"
#include "measure.hpp"

namespace rowcast::bench {
namespace {

constexpr int live_rows = 10'000;

/// `rowcast serve` with one live table, whose rows all change `rounds` times in one go.
class LiveRun {
public:
    LiveRun() : client_(database_.connect()) {
        create_accounts(*client_, "accounts", live_rows);
        write_file(folder_ / "rowcast.toml", fmt::format(R"(database = "{}"
listen = 0
[[live]]
name = "accounts"
columns = ["id", "version", "label", "amount", "updated"]
all_rows = true
anonymous = true
)",
                                                         database_.address()));
        server_.emplace(Words{ROWCAST_PROGRAM, "serve", folder_ / "rowcast.toml"});
    }

    struct Result {
        double changes = 0;
        double bytes = 0;
    };

    /// Rates from the commit until each client has seen its last row's last version. Client N takes row N + 1, or all.
    Result measure(std::size_t clients, bool filtered, int rows, int rounds) {
        Crowd crowd{server_->url(), "live", clients};
        for (std::size_t client = 0; client < clients; ++client) {
            const std::string where = filtered ? fmt::format("id = {}", rows - client) : fmt::format("id <= {}", rows);
            crowd.send(
                client,
                fmt::format(
                    R"({{"type":4,"invocationId":"1","target":"Watch","arguments":["accounts",{{"where":"{}"}}]}})",
                    where));
        }
        await_sign(crowd, R"("type":"live")");
        client_->run("BEGIN");
        for (int round = 1; round < rounds; ++round) {
            client_->run(fmt::format("UPDATE accounts SET version = version + 1 WHERE id <= {}", rows));
        }
        const std::string last = std::to_string(1'000'000 * ++runs_);
        client_->run(fmt::format("UPDATE accounts SET version = {} WHERE id < {}", filtered ? last : "0", rows));
        client_->run(fmt::format("UPDATE accounts SET version = {} WHERE id = {}; COMMIT", last, rows));
        std::size_t bytes = 0;
        const double seconds = seconds_of([&] { bytes = await_sign(crowd, "\"version\":" + last); });
        client_->run("VACUUM accounts");
        return {rows * rounds / seconds, static_cast<double>(bytes) / seconds};
    }

private:
    PostgresDatabase database_{server_on(Disk::fast)};
    std::unique_ptr<Client> client_;
    Scratch folder_;
    std::optional<WebServer> server_;
    int runs_ = 0;
};

}  // namespace

void live_tables() {
    LiveRun run;
    const auto peer = start_signalr_peer();
    const auto results = medians({[&] { return run.measure(500, false, 1000, 40).bytes; },
                                  [&] { return measure_load(*peer, *peer, {.clients = 500}).bytes; },
                                  [&] { return run.measure(10'000, true, live_rows, 20).changes; },
                                  [&] { return run.measure(10, true, live_rows, 20).changes; }});
    report_lead("live: bytes to 500 subscribers, times ASP.NET's broadcast", results[0] / results[1], 2,
                fmt::format("{:.0f} against {:.0f} MB a second", results[0] / 1e6, results[1] / 1e6));
    report_at_least("live: changes with 10,000 filtered subscribers, of 10", results[2] / results[3], 0.5,
                    fmt::format("{:.0f} against {:.0f} a second", results[2], results[3]));
}

}  // namespace rowcast::bench

#include "measure.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <random>
#include <thread>

namespace rowcast::bench {
namespace {

int missed = 0;
std::vector<Lead> measured_leads;

void report_target(const std::string& measure, double value, const std::string& target, bool met,
                   const std::string& detail) {
    missed += met ? 0 : 1;
    report(measure, fmt::format("{:<7.3g} {:<6} {:<15} {}", value, met ? "met" : "MISSED", target, detail));
}

}  // namespace

double seconds_of(const std::function<void()>& work) {
    const Instant start = Clock::now();
    work();
    return std::chrono::duration<double>{Clock::now() - start}.count();
}

double percentile(std::vector<double> values, double fraction) {
    std::ranges::sort(values);
    return values.at(static_cast<std::size_t>(fraction * static_cast<double>(values.size() - 1)));
}

std::vector<double> medians(const std::vector<std::function<double()>>& contenders) {
    std::vector<std::vector<double>> runs(contenders.size());
    for (int round = 0; round < 3; ++round) {
        for (std::size_t index = 0; index < contenders.size(); ++index) {
            runs[index].push_back(contenders[index]());
        }
    }
    std::vector<double> results(runs.size());
    std::ranges::transform(runs, results.begin(), [](const auto& values) { return percentile(values, 0.5); });
    return results;
}

void report(const std::string& measure, const std::string& figure) {
    fmt::print("{:<62} {}\n", measure, figure);
    std::fflush(stdout);
}

void report_at_least(const std::string& measure, double value, double target, const std::string& detail) {
    report_target(measure, value, fmt::format("(at least {})", target), value >= target, detail);
}

void report_at_most(const std::string& measure, double value, double target, const std::string& detail) {
    report_target(measure, value, fmt::format("(at most {})", target), value <= target, detail);
}

void report_lead(const std::string& measure, double times, double target, const std::string& detail) {
    report_at_least(measure, times, target, detail);
    measured_leads.push_back({measure, times, target});
}

std::span<const Lead> leads() {
    return measured_leads;
}

void report_failure(const std::string& section, const std::string& reason) {
    ++missed;
    report(section, "FAILED: " + reason);
}

int misses() {
    return missed;
}

std::string name_of(Disk disk) {
    return disk == Disk::fast ? "this disk" : "slow disk";
}

PostgresServer& server_on(Disk disk) {
    const Words settings{"wal_level=logical", "shared_buffers=512MB", "max_wal_size=8GB", "checkpoint_timeout=1h",
                         "max_connections=400"};
    if (disk == Disk::fast) {
        static PostgresServer fast{settings};
        return fast;
    }
    // The server's user may not be allowed into the build folder.
    static const Scratch folder;
    hand_over(folder.path());
    std::filesystem::copy(ROWCAST_SLOW_DISK, folder / "slow_disk.so", std::filesystem::copy_options::skip_existing);
    static PostgresServer slow{settings, {"LD_PRELOAD=" + folder / "slow_disk.so"}};
    return slow;
}

std::unique_ptr<TestDatabase> database_on(const std::string& engine) {
    if (engine == "sqlite") {
        return std::make_unique<SqliteDatabase>("wal");
    }
    return std::make_unique<PostgresDatabase>(server_on(Disk::fast));
}

void create_accounts(Client& client, const std::string& name, int rows) {
    client.run(fmt::format(R"(
        CREATE TABLE {0} (id int PRIMARY KEY, version int, label text, amount numeric(12, 2), updated timestamptz) WITH (fillfactor = 70);
        INSERT INTO {0} SELECT n, 0, 'account ' || md5(n::text), n * 1.25, now() FROM generate_series(1, {1}) n; ANALYZE {0})",
                           name, rows));
}

std::unique_ptr<Process> start_watch(const std::string& address, const Words& arguments,
                                     const std::string& output_file) {
    Words command{ROWCAST_PROGRAM, "watch", address};
    command.insert(command.end(), arguments.begin(), arguments.end());
    auto watch = std::make_unique<Process>(command, Launch{.output_file = output_file, .slowness = 5});
    watch->await_message("live:");
    return watch;
}

double time_command(const Words& command, double* bytes) {
    const Scratch folder;
    const double seconds = seconds_of([&] { must_run(command, {}, {.output_file = folder / "output"}); });
    if (bytes != nullptr) {
        *bytes = static_cast<double>(std::filesystem::file_size(folder / "output"));
    }
    return seconds;
}

void Delays::generate(double rate, int writers, Duration length, const std::function<void(int, std::size_t)>& write) {
    std::atomic<std::size_t> next = 0;
    const Instant end = Clock::now() + length;
    std::vector<std::jthread> threads;
    threads.reserve(writers);
    for (int writer = 0; writer < writers; ++writer) {
        threads.emplace_back([&, writer] {
            std::mt19937 random{static_cast<unsigned>(writer)};
            std::exponential_distribution<double> gap{rate / writers};
            for (Instant due = Clock::now(); Clock::now() < end;) {
                due += std::chrono::duration_cast<Duration>(gap(random) * 1s);
                std::this_thread::sleep_until(due);
                const std::size_t number = next++;
                if (number >= committed_.size()) {
                    return;
                }
                write(writer, number);
                committed_[number] = Clock::now();
            }
        });
    }
}

void Delays::delivered(std::size_t number) {
    const Instant now = Clock::now();
    const std::lock_guard lock{mutex_};
    delivered_.at(number) = now;
}

void Delays::read_watch(Process& watch, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        if (const auto line = watch.try_line(100ms)) {
            delivered(version_in(*line));
        }
    }
}

std::vector<double> Delays::finish() {
    const Instant deadline = Clock::now() + Process::patience;
    std::vector<double> delays;
    for (std::size_t number = 0; number < committed_.size() && committed_[number] != Instant{};) {
        std::unique_lock lock{mutex_};
        if (delivered_[number] != Instant{}) {
            delays.push_back(
                std::chrono::duration<double, std::milli>{delivered_[number] - committed_[number]}.count());
            ++number;
        } else if (Clock::now() > deadline) {
            throw std::runtime_error("a change was never delivered");
        } else {
            lock.unlock();
            std::this_thread::sleep_for(10ms);
        }
    }
    return delays;
}

std::size_t version_in(std::string_view line) {
    constexpr std::string_view name = R"("version":)";
    return std::stoul(std::string{line.substr(line.rfind(name) + name.size(), 12)});
}

}  // namespace rowcast::bench

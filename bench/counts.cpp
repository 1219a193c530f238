// How the costs grow with the number of tables and of readers.
#include <algorithm>
#include <csignal>
#include <latch>
#include <list>
#include <thread>

#include "measure.hpp"
#include "rowcast/rowcast.hpp"

namespace rowcast::bench {
namespace {

void watch_tables(const std::string& engine, int count, const Words& options) {
    const auto database = database_on(engine);
    const auto client = database->connect();
    Words arguments = options;
    std::string writes = "BEGIN;";
    for (int number = 0; number < count; ++number) {
        client->run(fmt::format("CREATE TABLE {} (id integer PRIMARY KEY, label text)",
                                arguments.emplace_back(fmt::format("t{}", number))));
        writes += fmt::format("INSERT INTO t{} VALUES (1, 'one');", number);
    }
    std::unique_ptr<Process> watch;
    const double start = seconds_of([&] { watch = start_watch(database->address(), arguments); });
    std::this_thread::sleep_for(2s);
    const double delivery = seconds_of([&] {
        client->run(writes + "COMMIT");
        for (int line = 0; line < count; ++line) {
            watch->next_line();
        }
    });
    const double memory = static_cast<double>(watch->peak_memory()) / 1e6;
    const double stop = seconds_of([&] { watch->stop(SIGINT); });
    report(fmt::format("{}, {} tables{}", engine, count, options.empty() ? "" : " in one feed"),
           fmt::format("start {:.2f} s, a change to each {:.3f} s, stop {:.2f} s, {:.0f} MB", start, delivery, stop,
                       memory));
}

/// Changes a second, from the first of some small commits until every reader has the last.
void share_a_feed(const std::string& engine, int readers) {
    constexpr int transactions = 2000;
    constexpr int changes = transactions * 10;
    const auto database = database_on(engine);
    const auto client = database->connect();
    client->run("CREATE TABLE items (id integer PRIMARY KEY, version int); INSERT INTO items SELECT n, 0 FROM " +
                database->series(10));
    const auto rate_until = [&](const std::function<void()>& delivered) {
        return changes / seconds_of([&] {
                   for (int count = 0; count < transactions; ++count) {
                       client->run("UPDATE items SET version = version + 1");
                   }
                   delivered();
               });
    };
    double in_library = 0;
    {
        std::latch left{std::ptrdiff_t{changes} * readers};
        const Database db{database->address()};
        std::list<Watch> watches;
        for (int reader = 0; reader < readers; ++reader) {
            watches.push_back(watch(db, "items", [&](const Change<Row>& /*change*/) { left.count_down(); }));
        }
        in_library = rate_until([&] { left.wait(); });
    }
    std::list<std::unique_ptr<Process>> programs;
    for (int reader = 0; reader < readers; ++reader) {
        programs.push_back(
            start_watch(database->address(), {"items", "--count", std::to_string(changes)}, "/dev/null"));
    }
    const double in_programs = rate_until([&] { std::ranges::for_each(programs, &Process::finish); });
    report(fmt::format("{}, {} readers: changes a second for each", engine, readers),
           fmt::format("in one process {:.0f}, in a process each {:.0f}", in_library, in_programs));
}

}  // namespace

void counts(const std::string& engine) {
    for (const int tables : {1, 50, 500}) {
        watch_tables(engine, tables, {});
    }
    watch_tables(engine, 500, {"--feed", "all"});
    for (const int readers : {1, 5, 50}) {
        share_a_feed(engine, readers);
    }
}

}  // namespace rowcast::bench

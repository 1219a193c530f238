// Each feature through each interface, on rows of several shapes, at a usual size and at ten times that.
#include <csignal>
#include <future>
#include <random>
#include <thread>

#include "base/text.hpp"
#include "hub_load.hpp"
#include "measure.hpp"
#include "rowcast/rowcast.hpp"
#include "support/brokers.hpp"

namespace rowcast::bench {
namespace {

struct RowShape {
    std::string name;
    /// At the usual size.
    int rows;
    int per_transaction;
    /// Of the text columns, and the letters in each.
    int columns;
    int letters;
    Words alphabet{"a", "e", "i", "k", "n", "r", "s", "t", "0", "7", " ", "-"};
};

std::string random_text(const RowShape& shape, std::mt19937& random) {
    std::string text;
    for (int letter = 0; letter < shape.letters; ++letter) {
        text += shape.alphabet[random() % shape.alphabet.size()];
    }
    return text;
}

/// The rows wait in `source`. Writing them to `items` makes a backlog for a reader of each kind.
class ShapeRun {
public:
    ShapeRun(const std::string& engine, const RowShape& shape, int scale)
        : database_(database_on(engine)), rows_(shape.rows * scale), per_transaction_(shape.per_transaction) {
        std::mt19937 random{static_cast<unsigned>(rows_)};
        std::string types;
        std::string values;
        for (int column = 0; column < shape.columns; ++column) {
            types += fmt::format(", c{} text", column);
            values += fmt::format(", n || '{}'", random_text(shape, random));
            columns_ += fmt::format(", 'c{}'", column);
        }
        for (const char* table : {"source", "plain", "items"}) {
            client_->run(fmt::format("CREATE TABLE {} (id integer PRIMARY KEY{}, version int)", table, types));
        }
        client_->run(fmt::format("INSERT INTO source SELECT n{}, n FROM {}", values, database_->series(rows_)));
        client_->run(engine == "postgres" ? "SET synchronous_commit = off; ANALYZE" : "PRAGMA synchronous = NORMAL");
    }

    /// Rows a second, by feature.
    std::vector<std::pair<std::string, double>> measure() {
        for (const char* name : {"program", "library", "filter", "relay", "served"}) {
            start_watch(address(), {"items", "--name", name})->stop(SIGINT);
        }
        time("write with no capture", [&] { write("plain"); });
        time_live_table();
        time("watch, program", [&] { follow("watch", {"items", "--name", "program"}); });
        time("watch, library", [&] { watch_from_library(); });
        time("watch with a filter", [&] {
            follow("watch", {"items", "--name", "filter", "--where", "lower(c0) NOT LIKE '%qq%' AND id > 0"});
        });
        time("snapshot, program", [&] { follow("watch", {"source", "--snapshot"}); });
        time_relays();
        time_publishing();
        return rates_;
    }

private:
    [[nodiscard]] std::string address() const { return database_->address(); }

    void time(const std::string& feature, const std::function<void()>& work) {
        rates_.emplace_back(feature, rows_ / seconds_of(work));
    }

    void write(const std::string& table) {
        const int step = per_transaction_ > 0 ? per_transaction_ : rows_;
        for (int done = 0; done < rows_; done += step) {
            client_->run(fmt::format("INSERT INTO {} SELECT * FROM source WHERE id > {} AND id <= {}", table, done,
                                     done + step));
        }
    }

    void follow(const std::string& command, const Words& arguments) {
        Words words{ROWCAST_PROGRAM, command, address(), "--count", std::to_string(rows_)};
        words.insert(words.end(), arguments.begin(), arguments.end());
        must_run(words, {}, {.output_file = "/dev/null"});
    }

    std::string configure(const std::string& sections) {
        write_file(folder_ / "rowcast.toml", fmt::format("database = '{}'\n{}", address(), sections));
        return folder_ / "rowcast.toml";
    }

    /// The server sleeps while the rows are written. It is the first to read them, and so gives them their positions.
    void time_live_table() {
        WebServer server{{ROWCAST_PROGRAM, "serve",
                          configure("listen = 0\n[[live]]\nname = 'items'\nall_rows = true\nanonymous = true\n"
                                    "columns = ['id'" +
                                    columns_ + ", 'version']\n")}};
        Crowd crowd{server.url(), "live", 1};
        crowd.send(0, R"({"type":4,"invocationId":"1","target":"Watch","arguments":["items"]})");
        await_sign(crowd, R"("type":"live")");
        server.process().signal(SIGSTOP);
        time("write", [&] { write("items"); });
        server.process().signal(SIGCONT);
        time("live table, serve", [&] { await_sign(crowd, fmt::format(R"("version":{})", rows_)); });
        server.process().stop(SIGINT);
    }

    void watch_from_library() {
        std::promise<void> done;
        const auto count = [&, seen = 0](const Change<Row>& /*change*/) mutable {
            if (++seen == rows_) {
                done.set_value();
            }
        };
        const auto items = watch(Database{address()}, "items", count, {.name = "library"});
        done.get_future().wait();
    }

    void time_relays() {
        const auto broker = Broker::make("redis");
        const auto& redis = dynamic_cast<const RedisServer&>(*broker);
        const auto await_length = [&](int length) {
            while (std::stoi(redis.command({"XLEN", "events"})) < length) {
                std::this_thread::sleep_for(20ms);
            }
        };
        time("relay, library", [&] {
            const Relay out =
                relay(Database{address()}, {.name = "relay", .tables = {"items"}, .to = {.url = broker->url()}});
            await_length(rows_);
        });
        time("relay, serve", [&] {
            const Process server{{ROWCAST_PROGRAM, "serve",
                                  configure("[[relay]]\nname = 'served'\ntables = ['items']\n" + broker->settings())}};
            await_length(2 * rows_);
        });
    }

    void time_publishing() {
        must_run({ROWCAST_PROGRAM, "watch", address(), "source", "--snapshot", "--count", std::to_string(rows_)}, {},
                 {.output_file = folder_ / "lines"});
        time("publish, program", [&] {
            must_run({ROWCAST_PROGRAM, "publish", address(), "events", "--create"}, {},
                     {.input_file = folder_ / "lines"});
        });
        time("tail, program", [&] { follow("tail", {"events", "--after", "0"}); });
        const std::string lines = read_file(folder_ / "lines");
        const Json line{lines.substr(0, lines.find('\n'))};
        time("publish, library", [&] {
            Publisher publisher{Database{address()}, "events"};
            for (int count = 1; count < rows_; ++count) {
                publisher.publish(line);
            }
            publisher.publish(line).get();
        });
    }

    std::unique_ptr<TestDatabase> database_;
    std::unique_ptr<Client> client_ = database_->connect();
    Scratch folder_;
    int rows_;
    int per_transaction_;
    std::string columns_;
    std::vector<std::pair<std::string, double>> rates_;
};

}  // namespace

void shapes(const std::string& engine) {
    const std::vector<RowShape> all{
        {"narrow rows", 20'000, 100, 1, 12},
        {"100 columns", 2000, 100, 98, 12},
        {"1 MB values", 10, 1, 1, 1'000'000},
        {"non-Latin text", 10'000, 100, 2, 100, {"ж", "Д", "語", "한", "ع", "ß", "Ω", "क", "🙂", " "}},
        {"one transaction", 20'000, 0, 1, 12},
        {"tiny transactions", 5000, 1, 1, 12}};
    for (const RowShape& shape : all) {
        const auto usual = ShapeRun{engine, shape, 1}.measure();
        const auto tenfold = ShapeRun{engine, shape, 10}.measure();
        for (std::size_t index = 0; index < usual.size(); ++index) {
            report(fmt::format("{}, {}: {}", engine, shape.name, usual[index].first),
                   fmt::format("{:>7.0f} a second for {}, {:>7.0f} for ten times as many", usual[index].second,
                               shape.rows, tenfold[index].second));
        }
    }
}

}  // namespace rowcast::bench

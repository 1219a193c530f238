#include <csignal>
#include <set>
#include <thread>

#include "relay_fixture.hpp"

namespace rowcast::testing {
namespace {

/// Transactions that each change a row, publish a message and note their number in a ledger. Every seventh is rolled
/// back. A key belongs to one writer, so its numbers rise.
class Load {
public:
    explicit Load(const TestDatabase& database) : database_(database) {
        for (int writer = 0; writer < 2; ++writer) {
            threads_.emplace_back([this, writer](const std::stop_token& stop) { write(writer, stop); });
        }
    }

    /// Returns after so many more commits.
    void run_for(int commits) const {
        eventually([&, goal = commits_ + commits] { return commits_ >= goal; });
    }

private:
    void write(int writer, const std::stop_token& stop) {
        static std::atomic<int> last_number = 0;
        std::unique_ptr<Client> client;
        while (!stop.stop_requested()) {
            const int number = ++last_number;
            try {
                client = client ? std::move(client) : database_.connect();
                client->run(fmt::format(R"(BEGIN; INSERT INTO ledger VALUES ({0});
                                           UPDATE customers SET score = {0} WHERE id = {1};
                                           SELECT rowcast.publish('events', '{1}', '{{"new":{{"score":{0}}}}}'); {2})",
                                        number, 1 + (writer * 5) + (number % 5),
                                        number % 7 == 0 ? "ROLLBACK" : "COMMIT"));
                ++commits_;
            } catch (const std::runtime_error&) {
                client.reset();
            }
            std::this_thread::sleep_for(client ? 4ms : 50ms);
        }
    }

    const TestDatabase& database_;
    std::atomic<int> commits_ = 0;
    std::vector<std::jthread> threads_;
};

/// What a consumer that drops duplicates by their ids has seen.
struct Audit {
    explicit Audit(const std::vector<Received>& messages) {
        std::map<std::string, std::string> bodies_by_id;
        std::map<std::string, int> last_by_key;
        for (const Received& message : messages) {
            const auto [first, is_new] = bodies_by_id.emplace(message.headers.at("rowcast-id"), message.body);
            if (!is_new) {
                EXPECT_EQ(message.body, first->second);
                ++duplicates;
                continue;
            }
            const int number = std::stoi(field(message.body, "new.score"));
            EXPECT_LT(std::exchange(last_by_key[message.key.value()], number), number) << "key " << *message.key;
            numbers[message.headers.at("rowcast-op")].insert(number);
        }
    }

    std::map<std::string, std::multiset<int>> numbers;
    int duplicates = 0;
};

}  // namespace

class RelayFaults : public DatabaseTest, public ::testing::WithParamInterface<std::string> {
protected:
    std::unique_ptr<Process> serve() {
        auto process = std::make_unique<Process>(Words{ROWCAST_PROGRAM, "serve", folder / "rowcast.toml"});
        process->await_message("relay out: live");
        return process;
    }

    int cursor() { return std::stoi(sql("SELECT place FROM rowcast.readers").at(0)); }

    /// Waits for the relay to finish, and compares what the broker has with the ledger. Returns the duplicates.
    int audit(Broker& broker) {
        reconnect();
        eventually([&] { return cursor() == 2 * count("ledger"); });
        std::multiset<int> committed;
        for (const std::string& number : sql("SELECT n FROM ledger")) {
            committed.insert(std::stoi(number));
        }
        const Audit seen{broker.read()};
        EXPECT_THAT(seen.numbers, ElementsAre(Pair("message", committed), Pair("update", committed)));
        return seen.duplicates;
    }

    Scratch folder;
};

INSTANTIATE_TEST_SUITE_P(, RelayFaults, ::testing::Values("kafka", "rabbitmq", "nats", "redis", "webhook"),
                         [](const auto& sink_name) { return sink_name.param; });

TEST_P(RelayFaults, EveryCommitArrivesInOrderThroughKillsAndRestarts) {
    use(std::make_unique<PostgresDatabase>());
    insert_many(10);
    sql("CREATE TABLE ledger (n int PRIMARY KEY)");
    const auto broker = Broker::make(GetParam());
    write_file(folder / "rowcast.toml",
               fmt::format("database = '{}'\n[[relay]]\nname = 'out'\nfeed = 'events'\ntables = ['customers']\n{}",
                           engine().address(), broker->settings()));
    auto relay = serve();
    {
        const Load load{engine()};
        load.run_for(100);
        EXPECT_EQ(relay->stop(SIGTERM).status, 0);
        relay = serve();
        load.run_for(100);
    }
    EXPECT_EQ(audit(*broker), 0);
    {
        const Load load{engine()};
        load.run_for(100);
        relay->stop(SIGKILL);
        relay = serve();
        // The relay is working through the backlog now.
        broker->crash();
        load.run_for(50);
    }
    // With no load, as a broker that starts slowly would get a backlog that takes minutes.
    broker->start();
    {
        const Load load{engine()};
        eventually([&, written = 2 * count("ledger")] { return cursor() > written; });
        engine().crash_during("SELECT rowcast.publish('events', '1', '{}')");
        load.run_for(100);
    }
    RecordProperty("duplicates", audit(*broker));
    EXPECT_EQ(relay->stop(SIGTERM).status, 0);
}

}  // namespace rowcast::testing

#include <csignal>
#include <thread>

#include "baseline.hpp"
#include "measure.hpp"
#include "publishers.hpp"
#include "rowcast/rowcast.hpp"

namespace rowcast::bench {
namespace {

/// Each contender sends rows of `accounts`, as JSON, and returns how many it did in a second.
class Outbox {
public:
    Outbox() {
        create_accounts(*client_, "accounts", rows);
        install_baseline(*client_, "accounts");
        client_->run("SET synchronous_commit = off");
    }

    /// Makes the feed anew, so that its entries have no positions yet. They are in transactions of ten.
    void publish(int events) {
        const Database db{database_.address()};
        uninstall(db);
        declare_feed(db, "events");
        client_->run(fmt::format(R"(
            DO $$ BEGIN FOR n IN 0 .. {0} BY 10 LOOP
                PERFORM rowcast.events_publish(array_agg(id::text), array_agg(to_json(a)), NULL, NULL) FROM accounts a
                WHERE id BETWEEN n % {1} + 1 AND n % {1} + 10;
                COMMIT;
            END LOOP; END $$)",
                                 events - 1, rows));
        server_on(Disk::fast).admin()->run("CHECKPOINT");
    }

    double with_rowcast(const SinkOptions& to, int events) {
        publish(events);
        Relay out{Database{database_.address()}, {.name = "bench", .feed = "events", .to = to}};
        return events / seconds_of([&] {
                   for (out.start(); out.status().delivered < events; std::this_thread::sleep_for(2ms)) {
                       if (out.status().errors > 0) {
                           throw std::runtime_error(out.status().last_error);
                       }
                   }
               });
    }

    double with_baseline(LibraryPublisher& publisher) {
        constexpr int events = 2000;
        fill_baseline(events);
        BaselineReader reader{database_.address(), [&](std::string_view body) { publisher.send_confirmed(body); }};
        return events / seconds_of([&] {
                   for (int id = 1; id <= events; ++id) {
                       reader.take_one(std::to_string(id));
                   }
               });
    }

    /// Its sends are confirmed once a batch, which is better than the usual.
    double with_batched_baseline(LibraryPublisher& publisher) {
        fill_baseline(rows);
        BaselineReader reader{database_.address(), [&](std::string_view body) { publisher.send(body); }};
        return rows / seconds_of([&] {
                   while (reader.take_batch() > 0) {
                       publisher.confirm();
                   }
               });
    }

    double from_memory(LibraryPublisher& publisher, int events, int window) {
        const std::string body = client_->value("SELECT to_json(a) FROM accounts a WHERE id = 5000");
        return events / seconds_of([&] {
                   for (int sent = 1; sent <= events; ++sent) {
                       publisher.send(body);
                       if (sent % window == 0 || sent == events) {
                           publisher.confirm();
                       }
                   }
               });
    }

    /// The peak memory of `rowcast serve`, until it has sent the backlog.
    std::int64_t memory_to_drain(const Broker& broker, const std::string& name, int events) {
        const Scratch folder;
        write_file(folder / "rowcast.toml", fmt::format("database = '{}'\n[[relay]]\nname = '{}'\nfeed = 'events'\n{}",
                                                        database_.address(), name, broker.settings()) +
                                                (name == "webhook" ? "batch = 200" : ""));
        const Process server{{ROWCAST_PROGRAM, "serve", folder / "rowcast.toml"}, {.error_file = "/dev/null"}};
        const std::string done =
            fmt::format("SELECT 1 FROM rowcast.readers WHERE name = '{}' AND place = {}", name, events);
        for (const Instant deadline = Clock::now() + 10min; client_->run(done).empty();
             std::this_thread::sleep_for(200ms)) {
            if (Clock::now() > deadline) {
                throw std::runtime_error("the backlog was not sent");
            }
        }
        return server.peak_memory();
    }

private:
    static constexpr int rows = 10'000;

    void fill_baseline(int events) {
        client_->run(
            fmt::format("TRUNCATE outbox RESTART IDENTITY; UPDATE accounts SET version = 0 WHERE id <= {}", events));
    }

    PostgresDatabase database_{server_on(Disk::fast)};
    std::unique_ptr<Client> client_ = database_.connect();
};

void empty(Broker& broker) {
    if (const auto* rabbit = dynamic_cast<RabbitServer*>(&broker)) {
        rabbit->purge();
    } else if (const auto* nats = dynamic_cast<NatsServer*>(&broker)) {
        nats->purge();
    } else if (const auto* redis = dynamic_cast<RedisServer*>(&broker)) {
        redis->command({"FLUSHALL"});
    }
}

}  // namespace

void relay_to_broker(const std::string& kind) {
    const int events = kind == "rabbitmq" ? 50'000 : 200'000;
    const auto broker = Broker::make(kind);
    const auto library = LibraryPublisher::make(kind, *broker);
    library->send_confirmed("{}");
    Outbox outbox;
    const auto afresh = [&](auto contender) {
        return [&broker, contender] {
            empty(*broker);
            return contender();
        };
    };
    const SinkOptions to{.url = broker->url(), .topic = kind == "rabbitmq" ? "events" : ""};
    const auto rates = medians({afresh([&] { return outbox.with_rowcast(to, events); }),
                                afresh([&] { return outbox.with_baseline(*library); }),
                                afresh([&] { return outbox.with_batched_baseline(*library); }),
                                afresh([&] { return outbox.from_memory(*library, events, 1000); }),
                                afresh([&] { return outbox.from_memory(*library, events, 50'000); })});
    const double library_rate = std::max(rates[3], rates[4]);
    const double times = rates[0] / rates[1];
    const double share = rates[0] / library_rate;
    report(fmt::format("relay to {}, events a second", kind),
           fmt::format("rowcast {:.0f}, baseline {:.0f}, batched baseline {:.0f}, library from memory {:.0f}", rates[0],
                       rates[1], rates[2], library_rate));
    // The broker is the limit if sending at the first target's rate would take more than the second allows.
    if (0.7 * library_rate < 30 * rates[1]) {
        report_at_least(fmt::format("relay to {}: share of its library's rate", kind), share, 0.7,
                        fmt::format("{:.1f} times the baseline", times));
    } else {
        report_lead(fmt::format("relay to {}: times the baseline", kind), times, 30,
                    fmt::format("{:.2f} of its library's rate", share));
    }
}

void relay_to_webhook() {
    const WebhookServer hook;
    const auto library = LibraryPublisher::make("webhook", hook);
    Outbox outbox;
    const SinkOptions singly{.url = hook.url(), .secrets = {WebhookServer::secret}};
    SinkOptions batched = singly;
    batched.batch = 200;
    const auto rates =
        medians({[&] { return outbox.with_rowcast(batched, 50'000); },
                 [&] { return outbox.with_rowcast(singly, 10'000); }, [&] { return outbox.with_baseline(*library); }});
    report("relay to a webhook, events a second",
           fmt::format("in batches of 200 {:.0f}, singly {:.0f}, baseline {:.0f}", rates[0], rates[1], rates[2]));
}

void relay_memory() {
    constexpr int events = 1'000'000;
    Outbox outbox;
    outbox.publish(events);
    for (const char* kind : {"kafka", "nats", "redis", "webhook", "rabbitmq"}) {
        const auto bytes = static_cast<double>(outbox.memory_to_drain(*Broker::make(kind), kind, events));
        report_at_most(fmt::format("relay to {} with a million waiting: MB", kind), bytes / 1e6, 100);
    }
}

}  // namespace rowcast::bench

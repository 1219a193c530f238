#include <future>
#include <latch>
#include <thread>

#include "support/fixture.hpp"

namespace rowcast::testing {

ROWCAST_ON_EVERY_ENGINE(LifeCycle);

TEST_P(LifeCycle, StopsAndStartsAgainWithEventsThatAgreeWithTheStatus) {
    Recorder recorder{open(), "customers"};
    EXPECT_EQ(recorder.watch.status(), Status::live);
    recorder.watch.start();
    recorder.watch.stop();
    EXPECT_EQ(recorder.watch.status(), Status::stopped);
    EXPECT_TRUE(is_as_found());
    insert(1);
    recorder.watch.start();
    insert(2);
    EXPECT_EQ(recorder.next(), "insert " + customer(2));
    EXPECT_THAT(recorder.statuses.drain(),
                ElementsAre(Status::starting, Status::live, Status::stopped, Status::starting, Status::live));
}

TEST_P(LifeCycle, StatusKnowsAPositionOfItsOwnProcessBeforeItIsSaved) {
    const Database db = open();
    Recorder recorder{db, "customers"};
    insert(1);
    recorder.next();
    insert(2);
    recorder.next();
    EXPECT_GE(status(db).at(0).readers.at(0).position, 1);
}

TEST_P(LifeCycle, AHandlerCanStopItsWatchAndItsChangeCountsAsDone) {
    std::atomic<Watch*> self = nullptr;
    int calls = 0;
    auto stopping = watch(open(), "customers", [&](const auto&) { ++calls, self.load()->stop(); }, {.name = "audit"});
    self = &stopping;
    insert_many(3);
    stopping.wait();
    EXPECT_EQ(calls, 1);
    EXPECT_EQ(Recorder(open(), "customers", {.name = "audit"}).changes.next().position, 2);
}

TEST_P(LifeCycle, AHandlerCanDestroyItsWatch) {
    const auto holder = std::make_shared<std::promise<Watch>>();
    const auto statuses = std::make_shared<Inbox<Status>>();
    holder->set_value(watch(open(), "customers", [holder](const auto&) { holder->get_future().get(); },
                            {.on_status = [statuses](Status status) { statuses->put(status); }}));
    insert(1);
    EXPECT_EQ(statuses->take(3).back(), Status::stopped);
    EXPECT_TRUE(is_as_found());
}

TEST_P(LifeCycle, AHandlerThatThrowsIsReportedAndRetried) {
    Inbox<std::int64_t> positions;
    Inbox<Error> errors;
    int calls = 0;
    const auto handler = [&](const Change<Row>& change) {
        positions.put(change.position);
        if (++calls < 3) {
            throw std::runtime_error("out of paper");
        }
    };
    const auto failing = watch(open(), "customers", handler, {.on_error = errors.sink()});
    insert_many(2);
    EXPECT_THAT(positions.take(4), ElementsAre(1, 1, 1, 2));
    const Error error = errors.next();
    EXPECT_THAT(error, IsError(ErrorKind::handler, "out of paper"));
    EXPECT_TRUE(error.retryable());
}

TEST_P(LifeCycle, AChangeWhoseHandlerNeverSucceededComesAgain) {
    Inbox<Error> errors;
    auto failing = watch(open(), "customers", [](const auto&) { throw std::runtime_error("no"); },
                         {.name = "audit", .on_error = errors.sink()});
    insert(1);
    errors.next();
    failing.stop();
    EXPECT_EQ(Recorder(open(), "customers", {.name = "audit"}).next(), "insert " + customer(1));
}

TEST_P(LifeCycle, ARefusedBatchParksOnlyTheChangeAtFault) {
    Inbox<int> ids;
    const auto handler = [&](std::span<const Change<Row>> batch) {
        EXPECT_LE(batch.size(), 4);
        if (std::ranges::count(batch, 6, [](const auto& change) { return change.row.template get<int>("id"); }) > 0) {
            throw Refused{"unlucky"};
        }
        for (const auto& change : batch) {
            ids.put(change.row.get<int>("id"));
        }
    };
    const Database db = open();
    const auto batches =
        watch_batches(db, "customers", handler, {.name = "audit", .on_refused = OnRefused::park, .max_batch = 4});
    insert_many(9);
    EXPECT_THAT(ids.take(8), ElementsAre(1, 2, 3, 4, 5, 7, 8, 9));
    EXPECT_THAT(cli("dead-letters", {"list"}).output, AllOf(HasSubstr(R"("position":6)"), HasSubstr("unlucky")));
    EXPECT_EQ(cli("dead-letters", {"retry"}).status, 0);
    eventually([&] { return !dead_letters(db).at(0).retrying; });
    EXPECT_THAT(cli("dead-letters", {"discard", "--position", "6"}).errors, HasSubstr("Discarded 1"));
    EXPECT_THAT(dead_letters(db), IsEmpty());
}

TEST_P(LifeCycle, ASlowHandlerDelaysNoOtherWatchAndNoLease) {
    const Database db = open();
    std::latch release{1};
    const auto slow = watch(db, "customers", [&](const auto&) { release.wait(); }, {.name = "slow"});
    Recorder quick{db, "customers"};
    const Recorder standby{open(), "customers", {.name = "slow"}};
    insert_many(30'000);
    EXPECT_EQ(quick.changes.take(30'000).back().position, 30'000);
    std::this_thread::sleep_for(5s);
    EXPECT_EQ(standby.watch.status(), Status::standby);
    release.count_down();
}

TEST_P(LifeCycle, TheExecutorRunsTheHandlerAndItsThreadMayStopTheWatch) {
    Inbox<std::function<void()>> tasks;
    std::vector<std::thread::id> threads;
    auto posted = watch(open(), "customers", [&](const auto&) { threads.push_back(std::this_thread::get_id()); },
                        {.executor = tasks.sink()});
    insert_many(2);
    tasks.next()();
    const auto second = tasks.next();
    posted.stop();
    second();
    EXPECT_THAT(threads, ElementsAre(std::this_thread::get_id()));
}

TEST_P(LifeCycle, AResetWithNoHandlerIsAnErrorAndWithNoErrorHandlerALogLine) {
    Inbox<Error> errors;
    Inbox<std::string> log;
    const Database db = open({.logger = [&](LogLevel level, std::string_view line) {
        if (level == LogLevel::warning) {
            log.put(std::string{line});
        }
    }});
    const auto reporting = watch(db, "customers", [](const auto&) {}, {.on_error = errors.sink()});
    const auto logging = watch(db, "customers", [](const auto&) {});
    engine().drop_triggers("customers");
    EXPECT_THAT(errors.next(), IsError(ErrorKind::gap, "trigger"));
    EXPECT_THAT(log.next(), HasSubstr("may have been missed"));
}

TEST_P(LifeCycle, AStartThatTimesOutLeavesNothing) {
    const auto open_transaction = engine().connect();
    open_transaction->run("BEGIN TRANSACTION; INSERT INTO customers (id) VALUES (1)");
    const Error error = error_from([&] {
        Recorder{open({.timeout = on("sqlite") ? 1s : 10s}), "customers", {.name = "audit", .start_timeout = 500ms}}
            .watch.stop();
    });
    EXPECT_THAT(error, IsError(ErrorKind::busy, "transaction"));
    open_transaction->run("COMMIT");
    EXPECT_TRUE(is_as_found());
}

}  // namespace rowcast::testing

#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "rowcast/rowcast.hpp"
#include "support/test_database.hpp"

namespace rowcast::testing {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

/// A sanitizer's own memory hides the program's.
inline constexpr bool is_sanitized = ROWCAST_SANITIZED;
/// What the program may use while it works through any backlog.
inline constexpr std::int64_t memory_limit = is_sanitized ? 2'000'000'000 : 50'000'000;

/// Returns once `condition` holds; throws if it never does.
void eventually(const std::function<bool()>& condition);

/// The Error that `action` throws.
Error error_from(const std::function<void()>& action);
MATCHER_P2(IsError, kind, text, "") {
    *result_listener << "which is of kind " << static_cast<int>(arg.kind()) << ": " << arg.what();
    return arg.kind() == kind && std::string_view{arg.what()}.find(text) != std::string_view::npos;
}

/// A member of a JSON object, as JSON; `path` may go down with dots.
std::string field(std::string_view object, std::string_view path);

/// Takes what another thread delivers.
template <class T>
class Inbox {
public:
    void put(T item) {
        const std::lock_guard lock{mutex_};
        items_.push_back(std::move(item));
        arrived_.notify_all();
    }

    T next() {
        std::unique_lock lock{mutex_};
        if (!arrived_.wait_for(lock, Process::patience, [this] { return !items_.empty(); })) {
            throw std::runtime_error("nothing was delivered");
        }
        T item = std::move(items_.front());
        items_.pop_front();
        return item;
    }

    std::vector<T> take(std::size_t count) {
        std::vector<T> items;
        while (items.size() < count) {
            items.push_back(next());
        }
        return items;
    }

    /// What has come so far.
    std::vector<T> drain() {
        const std::lock_guard lock{mutex_};
        const auto items = std::exchange(items_, {});
        return {items.begin(), items.end()};
    }

    auto sink() {
        return [this](const T& item) { put(item); };
    }

private:
    std::mutex mutex_;
    std::condition_variable arrived_;
    std::deque<T> items_;
};

/// An untyped watch that records each change as `op row`, and each reset as `op reason`.
class Recorder {
public:
    Recorder(const Database& db, const std::string& table, WatchOptions options = {});

    std::string next() { return lines.next(); }
    Words take(std::size_t count) { return lines.take(count); }
    /// Skips the status events up to this one.
    void await(Status status);

    Inbox<std::string> lines;
    Inbox<Change<Row>> changes;
    Inbox<Error> errors;
    Inbox<Status> statuses;
    Watch watch;
};

/// A database with the table `customers (id, name, score)`, and the application's connection to it.
class DatabaseTest : public ::testing::Test {
protected:
    void use(std::unique_ptr<TestDatabase> database);

    Words sql(const std::string& statements) { return app_->run(statements); }
    int count(const std::string& table) { return std::stoi(app_->value("SELECT count(*) FROM " + table)); }
    void insert(int id, const std::string& name = "Ann");
    void insert_many(int count);
    void reconnect() { app_ = database_->connect(); }

    TestDatabase& engine() { return *database_; }
    [[nodiscard]] Database open(DatabaseOptions options = {}) const {
        options.allow_triggers = true;
        return Database{database_->address(), std::move(options)};
    }

    /// The command line `rowcast NAME DB ARGUMENTS`.
    [[nodiscard]] Words command(const std::string& name, const Words& arguments = {}) const;
    Outcome cli(const std::string& name, const Words& arguments = {}, std::string_view input = {}) const;
    /// Starts a command, and returns once it is live.
    [[nodiscard]] std::unique_ptr<Process> start(const std::string& name, const Words& arguments) const;

    /// Whether the database holds just the objects that it had at the start, or at `remember_objects`.
    ::testing::AssertionResult is_as_found();
    void remember_objects() { objects_ = database_->objects(); }

private:
    std::unique_ptr<TestDatabase> database_;
    std::unique_ptr<Client> app_;
    Words objects_;
};

/// A test that runs on every engine.
class EngineTest : public DatabaseTest, public ::testing::WithParamInterface<std::string> {
public:
    static Words engines();

protected:
    void SetUp() override;
    [[nodiscard]] static bool on(std::string_view engine) { return GetParam().starts_with(engine); }
};

/// `{"id":ID,"name":"NAME","score":null}`
std::string customer(int id, const std::string& name = "Ann");

}  // namespace rowcast::testing

#define ROWCAST_ON_EVERY_ENGINE(Suite)                                            \
    class Suite : public EngineTest {};                                           \
    INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(EngineTest::engines()), \
                             [](const auto& engine_name) { return engine_name.param; })

#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/telemetry.hpp"
#include "feed/pacing.hpp"
#include "feed/session_pool.hpp"
#include "feed/subscription.hpp"

namespace rowcast {

/// Moves entries from the database to subscriptions, for all feeds, on two threads. Subscriptions at one cursor share
/// each fetch, and all idle feeds are looked at in one query. Thread-safe.
class Pump {
public:
    Pump(const Engine& engine, SessionPool& pool);

    /// Fills `subscription` with the pages after `cursor`, until it is removed, fails, or gets a page that is not
    /// continuous. `poll_interval` is the feed's own, if it has one.
    void add(const Feed& feed, std::optional<Milliseconds> poll_interval, Cursor cursor,
             std::shared_ptr<Subscription> subscription);
    void remove(const Feed& feed, const Subscription& subscription);
    /// Says that a subscription that was full has room.
    void refill();

    /// A hint that the feeds have new entries.
    void wake(const std::vector<std::string>& feeds);
    /// Says which feeds' hints are known to arrive; all others are polled.
    void set_notified(const std::vector<std::string>& feeds);
    /// It stands still while none of the feed's subscriptions has room.
    [[nodiscard]] std::int64_t known_head(const Feed& feed);
    /// The feeds that are being read, each with whether its hints arrive.
    [[nodiscard]] std::map<std::string, bool> wake_modes();

private:
    struct Outlet {
        std::shared_ptr<Subscription> subscription;
        /// The end of what it was given.
        Cursor cursor;
    };

    struct Line {
        Feed feed;
        std::vector<Outlet> outlets{};
        std::optional<Milliseconds> poll_interval{};
        Cursor head{-1, 0};
        /// There may be entries beyond `head`.
        bool awake = true;
        bool notified = false;
        bool under_load = false;
        /// A thread is working on it.
        bool busy = false;
        /// When to look again, while not awake.
        Instant next_look{};
        /// Until then, a bell that still rings is taken to have rung for every open writer.
        Instant rings_until{};
        /// Feeds with work to do take turns in this order.
        Instant served_at{};
        Duration idle_delay{};
        Duration writer_delay{};
        Pacer pacer{};
        /// The entries that the present turn has fetched.
        std::int64_t fetched = 0;
        telemetry::Gauge wake_mode{telemetry::Metric::wake_mode, {feed.name()}};

        /// The cursor of an outlet that has room and has not reached the head.
        [[nodiscard]] std::optional<Cursor> cursor_behind() const;
        [[nodiscard]] bool anyone_waiting() const;
        [[nodiscard]] Instant due() const;
    };

    using Lock = std::unique_lock<std::mutex>;

    void work(const std::stop_token& stop);
    void serve(Lock& lock, Line& line);
    void report_turn(Line& line, Instant start, std::string_view error) const;
    void step(Lock& lock, Line& line);
    void fetch(Lock& lock, Line& line, Cursor cursor);
    static void distribute(Line& line, Cursor cursor, Page fetched);
    void doze(Lock& lock, const std::vector<Line*>& lines);
    void rest(Line& line, const Pulse& pulse) const;
    [[nodiscard]] std::vector<Line*> dozing_with(const Line& line);
    void reschedule();

    const Engine& engine_;
    SessionPool& pool_;
    std::mutex mutex_;
    std::condition_variable_any rescheduled_;
    std::uint64_t schedule_version_ = 0;
    std::map<std::string, Line> lines_;
    std::vector<std::string> notified_;
    std::vector<std::jthread> threads_;
};

}  // namespace rowcast

#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "feed/reader.hpp"
#include "hub/core.hpp"
#include "live/fanout.hpp"

namespace rowcast::live {

/// The one reader of a table, for all of its views and their subscribers. Thread-safe.
class Source {
public:
    /// Takes a subscriber that needs its rows again.
    using Reset = std::function<void(std::shared_ptr<Subscriber>)>;

    struct Setup {
        Database db;
        Feed feed;
        std::string table;
        hub::Core::Host host;
        /// What a subscriber may be sent to catch up; past it, its rows cost less.
        std::size_t catch_up_bytes;
        Reset reset;
    };

    explicit Source(Setup setup) : setup_(std::move(setup)) {}
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    ~Source() { stop(); }

    [[nodiscard]] const Setup& setup() const { return setup_; }
    /// Before `start`.
    void need(const std::vector<std::string>& columns);
    /// Returns once all that commits is captured. Throws Error or Stopped, and may then be called again.
    void start(const std::stop_token& cancel);
    void stop();

    /// Why changes are being missed, or empty.
    [[nodiscard]] std::string problem();
    [[nodiscard]] bool is_connected() const { return connected_; }
    /// Changes when cursors from before may no longer be in the feed.
    [[nodiscard]] std::int64_t epoch() const { return epoch_; }

    /// Takes subscribers whose cursors the database gave in `epoch`. They go live when they have caught up.
    void admit(Subscribers subscribers, std::int64_t epoch);
    /// Takes one whose cursor came from its client.
    void resume(std::shared_ptr<Subscriber> subscriber);

private:
    using Lock = std::unique_lock<std::mutex>;

    void follow(const std::stop_token& stop);
    void open();
    void apply(std::span<const Entry> entries);
    void go_live(std::shared_ptr<Subscriber> subscriber);
    void schedule(Lock& lock);
    void catch_up();
    void catch_up(Subscribers& behind, std::int64_t epoch);
    void reset(const Subscribers& subscribers) const;

    const Setup setup_;
    std::vector<std::string> needs_;
    std::stop_source stop_;
    std::optional<Reader> reader_;
    std::atomic<bool> connected_ = false;
    std::atomic<std::int64_t> epoch_ = 0;
    std::size_t unwritten_ = 0;
    Instant next_renewal_{};

    std::mutex mutex_;
    std::optional<Fanout> fanout_;
    std::string problem_;
    Subscribers behind_;
    bool is_catching_up_ = false;
    std::thread thread_;
};

}  // namespace rowcast::live

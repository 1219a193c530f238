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
    void add(View view);
    /// A view as it fits the table now. Throws HubError if it does not.
    [[nodiscard]] std::shared_ptr<const View> view(const std::string& name);
    /// Returns once all that commits is captured. Throws Error or Stopped, and may then be called again.
    void start(const std::stop_token& cancel);
    void stop();

    /// Why a view cannot be followed; empty if it can.
    [[nodiscard]] std::string problem(const View& view);
    [[nodiscard]] bool is_sound();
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
    void review_views();
    void ride_out(const Error& error);
    [[nodiscard]] std::string find_problem(const View& view) const;
    void end_subscribers(const std::function<bool(const Subscriber&)>& chosen, const std::string& why);
    void apply(std::span<const Entry> entries);
    void go_live(std::shared_ptr<Subscriber> subscriber);
    void schedule(Lock& lock);
    void catch_up();
    void catch_up(Subscribers& behind, std::int64_t epoch);
    void reset(const Subscribers& subscribers) const;

    const Setup setup_;

    std::stop_source stop_;
    std::optional<Reader> reader_;
    std::atomic<bool> connected_ = false;
    std::atomic<std::int64_t> epoch_ = 0;
    std::size_t unwritten_ = 0;
    Instant next_renewal_{};
    Instant next_flush_{};
    Instant lost_at_{};

    std::mutex mutex_;
    std::optional<Fanout> fanout_;
    std::string problem_;
    /// By name, each with why it no longer fits the table, if it does not.
    std::map<std::string, std::pair<std::shared_ptr<const View>, std::string>> views_;
    /// A gap that is not in the feed came here, so tokens up to it are void.
    std::int64_t void_until_ = -1;
    Subscribers behind_;
    bool is_catching_up_ = false;
    std::thread thread_;
};

}  // namespace rowcast::live

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "feed/pump.hpp"

namespace rowcast {

/// Runs the engine's listener and passes its hints to the pump, for as long as test hints prove that they arrive.
/// Thread-safe.
class Wakeups {
public:
    Wakeups(const Engine& engine, SessionPool& pool, Pump& pump);

    /// Calls are counted: a feed is listened for until each has had its `unfollow`.
    void follow(const Feed& feed);
    void unfollow(const Feed& feed);
    /// Says on which channel a followed feed's hints come.
    void tune(const Feed& feed, const std::string& channel);

private:
    struct Followers {
        int count = 0;
        std::string channel{};
    };

    void work(const std::stop_token& stop);
    void listen(const std::stop_token& stop);
    std::vector<Followed> followed();
    void report_listening(const std::vector<Followed>& feeds, std::string_view error) const;

    const Engine& engine_;
    SessionPool& pool_;
    Pump& pump_;
    std::mutex mutex_;
    std::map<std::string, Followers> followers_;
    std::atomic<bool> followers_changed_ = false;
    Doorbell interrupt_;
    std::string last_complaint_;
    Instant listening_since_;
    std::jthread thread_;
};

/// Sends a test hint, and calls `wait`, which must call the listener's, until it has come. Throws Error if it does not.
void prove(Listener& listener, SessionPool& pool, const std::function<void(Instant)>& wait);

}  // namespace rowcast

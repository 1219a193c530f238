#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace rowcast::hub {

/// Threads for tasks that may block. One is added whenever a task waits and none is idle, and idle ones end.
/// Thread-safe.
class Workers : public std::enable_shared_from_this<Workers> {
public:
    explicit Workers(std::size_t most) : most_(most) {}

    /// The task must not throw. After `stop` it runs on the caller's thread.
    void post(std::function<void()> task);
    [[nodiscard]] bool is_busy();
    /// Returns when all tasks have ended. Not from a task.
    void stop();

private:
    void staff();
    void work();

    const std::size_t most_;
    std::mutex mutex_;
    std::condition_variable posted_;
    std::condition_variable left_;
    std::deque<std::function<void()>> tasks_;
    std::size_t threads_ = 0;
    std::size_t idle_ = 0;
    /// Threads start one at a time, so that a burst of short tasks needs few.
    bool starting_ = false;
    bool stopping_ = false;
};

}  // namespace rowcast::hub

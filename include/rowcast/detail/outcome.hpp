#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <coroutine>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

namespace rowcast::detail {

using Task = std::function<void()>;

/// Where what waits on this thread goes on. It is empty on all threads but a hub's.
std::function<void(Task)>& thread_executor();

/// What a Pending and its Promise share.
class Outcome {
public:
    /// True for the one caller who may set the value and `finish`.
    bool claim() { return !claimed_.exchange(true); }
    void finish(const std::exception_ptr& failure);
    void abandon();

    [[nodiscard]] bool ready() const { return ready_; }
    /// Only once it is ready.
    [[nodiscard]] const std::exception_ptr& failure() const { return failure_; }
    bool wait_for(std::chrono::milliseconds time);
    void wait_and_check();

    /// Runs `task` at once if it is ready, and otherwise on the thread that finishes it.
    void on_ready(Task task);
    /// The same, but through the calling thread's executor.
    void continue_with(Task task);
    /// False, and does nothing, if it is ready.
    bool resume_later(std::coroutine_handle<> waiter);

private:
    bool enlist(Task& task);

    std::atomic<bool> claimed_ = false;
    std::atomic<bool> ready_ = false;
    std::exception_ptr failure_;
    std::mutex mutex_;
    std::condition_variable finished_;
    std::vector<Task> waiting_;
};

template <class T>
struct Valued : Outcome {
    std::optional<T> value;
};

template <>
struct Valued<void> : Outcome {};

}  // namespace rowcast::detail

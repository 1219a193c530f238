#include "hub/workers.hpp"

#include <thread>

#include "base/clock.hpp"
#include "rowcast/detail/outcome.hpp"

namespace rowcast::hub {

void Workers::post(std::function<void()> task) {
    std::unique_lock lock{mutex_};
    if (stopping_ && threads_ == 0) {
        lock.unlock();
        task();
        return;
    }
    tasks_.push_back(std::move(task));
    staff();
    lock.unlock();
    posted_.notify_one();
}

void Workers::staff() {
    if (tasks_.size() <= idle_ || starting_ || threads_ >= most_) {
        return;
    }
    try {
        std::thread{[self = shared_from_this()] { self->work(); }}.detach();
        starting_ = true;
        ++threads_;
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the task waits for a thread that exists
    }
}

void Workers::work() {
    detail::thread_executor() = [self = shared_from_this()](detail::Task task) { self->post(std::move(task)); };
    std::unique_lock lock{mutex_};
    starting_ = false;
    while (true) {
        ++idle_;
        posted_.wait_for(lock, 5s, [this] { return !tasks_.empty() || stopping_; });
        --idle_;
        if (tasks_.empty()) {
            break;
        }
        std::function<void()> task = std::move(tasks_.front());
        tasks_.pop_front();
        staff();
        lock.unlock();
        task();
        task = nullptr;
        lock.lock();
    }
    --threads_;
    left_.notify_all();
}

bool Workers::is_busy() {
    const std::lock_guard lock{mutex_};
    return !tasks_.empty() || idle_ < threads_;
}

void Workers::stop() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    posted_.notify_all();
    left_.wait(lock, [this] { return threads_ == 0; });
}

}  // namespace rowcast::hub

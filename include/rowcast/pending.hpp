#pragma once

#include <chrono>
#include <coroutine>
#include <exception>
#include <functional>
#include <memory>
#include <utility>

#include "rowcast/detail/outcome.hpp"

namespace rowcast {

/// A result that comes later: block with `get`, go on with `then`, or `co_await` it. A function that returns a Pending
/// may be a coroutine. Copies refer to the same result. Thread-safe.
///
/// What follows a `then` or a `co_await` in a hub's method runs on the hub's threads, and may block. Elsewhere it runs
/// on the thread that produced the result, and must not.
template <class T = void>
class Pending {
public:
    class promise_type;

    /// For rowcast's own use; make a Promise.
    explicit Pending(std::shared_ptr<detail::Valued<T>> outcome) : outcome_(std::move(outcome)) {}
    [[nodiscard]] detail::Valued<T>& outcome() const { return *outcome_; }

    [[nodiscard]] bool ready() const { return outcome_->ready(); }
    /// Returns whether the result came in time.
    [[nodiscard]] bool wait_for(std::chrono::milliseconds time) const { return outcome_->wait_for(time); }

    /// Waits, and returns the result or throws the failure.
    T get() const {
        outcome_->wait_and_check();
        if constexpr (!std::is_void_v<T>) {
            return *outcome_->value;
        }
    }

    /// Calls `next(*this)` once it is ready. What `next` throws is dropped.
    void then(std::function<void(const Pending&)> next) const {
        outcome_->continue_with([next = std::move(next), self = *this] { next(self); });
    }

    [[nodiscard]] bool await_ready() const { return ready(); }
    bool await_suspend(std::coroutine_handle<> waiter) const { return outcome_->resume_later(waiter); }
    T await_resume() const { return get(); }

private:
    std::shared_ptr<detail::Valued<T>> outcome_;
};

/// The producing side of a Pending. The first `resolve` or `reject` counts; if the last copy is destroyed before
/// either, the Pending fails. Thread-safe.
template <class T = void>
class Promise {
public:
    [[nodiscard]] Pending<T> pending() const { return Pending<T>{keeper_->outcome}; }

    template <class... Value>
    void resolve(Value&&... value) const {
        if (keeper_->outcome->claim()) {
            if constexpr (!std::is_void_v<T>) {
                keeper_->outcome->value.emplace(std::forward<Value>(value)...);
            }
            keeper_->outcome->finish(nullptr);
        }
    }

    void reject(const std::exception_ptr& failure) const {
        if (keeper_->outcome->claim()) {
            keeper_->outcome->finish(failure);
        }
    }

    template <std::derived_from<std::exception> Failure>
    void reject(const Failure& failure) const {
        reject(std::make_exception_ptr(failure));
    }

private:
    struct Keeper {
        std::shared_ptr<detail::Valued<T>> outcome = std::make_shared<detail::Valued<T>>();
        ~Keeper() { outcome->abandon(); }
    };

    std::shared_ptr<Keeper> keeper_ = std::make_shared<Keeper>();
};

namespace detail {

template <class T>
struct Returner {
    Promise<T> promise;
    void return_value(T value) const { promise.resolve(std::move(value)); }
};

template <>
struct Returner<void> {
    Promise<> promise;
    void return_void() const { promise.resolve(); }
};

}  // namespace detail

template <class T>
class Pending<T>::promise_type : public detail::Returner<T> {
public:
    [[nodiscard]] Pending get_return_object() const { return this->promise.pending(); }
    [[nodiscard]] std::suspend_never initial_suspend() const noexcept { return {}; }
    [[nodiscard]] std::suspend_never final_suspend() const noexcept { return {}; }
    void unhandled_exception() const { this->promise.reject(std::current_exception()); }
};

}  // namespace rowcast

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <stop_token>

#include "hub/upload_queue.hpp"
#include "rowcast/detail/method.hpp"

namespace rowcast::hub {

/// One run of a hub's method or hook for a client, up to its Completion. Thread-safe.
class Invocation : public std::enable_shared_from_this<Invocation> {
public:
    enum class Kind : std::uint8_t { call, connect, disconnect };

    /// For a disconnection, the message's error is the fault.
    Invocation(std::shared_ptr<Connection> connection, Kind kind, Inbound message)
        : connection_(std::move(connection)), message_(std::move(message)), kind_(kind) {}

    [[nodiscard]] Connection& connection() const { return *connection_; }
    [[nodiscard]] const Inbound& message() const { return message_; }
    /// About the memory that it takes while it waits.
    [[nodiscard]] std::size_t weight() const;
    [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }
    UploadQueue& upload(std::size_t index) { return *uploads_.at(index); }

    /// One of these comes before `run`.
    void refuse(std::string error) { refusal_ = std::move(error); }
    void open_uploads();

    /// Called with the connection's turn. Returns true if it is done with that, and leaves it to the caller; otherwise
    /// it passes the turn on by itself.
    bool run();
    void cancel();
    /// Lets the connection's next call start.
    void give_up_turn();
    /// The Completion waits for this send.
    void await_before_completing(const Pending<>& send);
    Pending<> write(const detail::Encoded& item);

private:
    Pending<detail::Encoded> start();
    void run_hook();
    void finish(const Pending<detail::Encoded>& result);
    void complete(const Pending<detail::Encoded>& result, const std::exception_ptr& failure);
    [[nodiscard]] std::string explain(const std::exception_ptr& failure) const;

    const std::shared_ptr<Connection> connection_;
    const Inbound message_;
    const Kind kind_;
    std::optional<std::string> refusal_;
    std::vector<std::unique_ptr<UploadQueue>> uploads_;
    std::stop_source stop_;
    std::atomic<bool> has_turn_ = false;
    std::atomic<bool> returned_ = false;
    std::atomic<bool> has_streamed_ = false;
    std::atomic<bool> finished_ = false;
    std::mutex mutex_;
    std::vector<Pending<>> sends_;
};

}  // namespace rowcast::hub

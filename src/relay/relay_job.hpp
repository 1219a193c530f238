#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "relay/relay_plan.hpp"
#include "relay/sinks/sinks.hpp"
#include "watch/watch_job.hpp"

namespace rowcast {

/// A relay's readers, its sink and its status; Relay documents the members.
class RelayJob {
public:
    RelayJob(Database db, RelayOptions options);
    RelayJob(const RelayJob&) = delete;
    RelayJob& operator=(const RelayJob&) = delete;
    ~RelayJob();

    void check() const;
    void start(const std::stop_token& cancel);
    void request_stop();
    void wait();
    [[nodiscard]] RelayStatus status() const;

private:
    using Jobs = std::vector<std::shared_ptr<WatchJob>>;

    std::shared_ptr<WatchJob> make_job(RelayLane lane, std::size_t number, const std::stop_token& stop);
    [[nodiscard]] Jobs jobs() const;
    void send(std::span<SinkRecord> records, const std::stop_token& stop);
    void count(std::span<const SinkRecord> records, bool all_delivered);
    void on_status(std::size_t lane, Status state);
    void report(const Error& error);

    const Database db_;
    const RelayOptions options_;
    const Destination destination_;
    Packer packer_;
    /// Each of these is held for a whole call of that name.
    std::mutex start_mutex_;
    std::mutex send_mutex_;

    mutable std::mutex mutex_;
    Jobs jobs_;
    std::vector<Status> lane_states_;
    std::stop_source stop_;
    RelayStatus status_;
};

}  // namespace rowcast

#include "relay/relay_job.hpp"

#include <csignal>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "relay/formats/formats.hpp"
#include "relay/outlet.hpp"

namespace rowcast {
namespace {

/// Some client libraries write to closed sockets in a way that would end the host program.
void block_sigpipe_on_this_thread() {
    sigset_t signals;
    ::sigemptyset(&signals);
    ::sigaddset(&signals, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Status overall(const std::vector<Status>& lanes) {
    using enum Status;
    for (const Status state : {failed, starting, reconnecting, standby, live}) {
        if (contains(lanes, state)) {
            return state;
        }
    }
    return stopped;
}

}  // namespace

RelayJob::RelayJob(Database db, RelayOptions options)
    : db_(std::move(db)),
      options_(checked_relay_options(std::move(options))),
      destination_(make_destination(options_)),
      packer_(destination_.topic, options_.serializer ? options_.serializer : make_serializer(options_.format),
              destination_.compressor) {}

RelayJob::~RelayJob() {
    request_stop();
    wait();
}

void RelayJob::check() const {
    plan_relay(db_.runtime(), options_, destination_.identity);
}

std::shared_ptr<WatchJob> RelayJob::make_job(RelayLane lane, std::size_t number, const std::stop_token& stop) {
    WatchOptions& options = lane.request.options;
    options.on_status = [this, number](Status state) { on_status(number, state); };
    options.on_error = [this](const Error& error) { report(error); };
    if (number > 0) {
        lane.request.may_work = [this] {
            const std::lock_guard lock{mutex_};
            return lane_states_.front() != Status::standby;
        };
    }
    const auto send_traced = [this, stop, feed = lane.source.feed](std::span<SinkRecord> records) {
        telemetry::traced(
            telemetry::Activity::deliver, {feed, options_.name}, [&] { send(records, stop); }, std::ssize(records));
    };
    auto outlet = std::make_unique<Outlet>(Outlet::Parts{std::move(lane.source), packer_,
                                                         std::min(options.max_batch, destination_.sink->capacity()),
                                                         send_traced, options.on_error});
    return std::make_shared<WatchJob>(db_, std::move(lane.request), std::move(outlet));
}

void RelayJob::start(const std::stop_token& cancel) {
    const std::lock_guard starting{start_mutex_};
    std::unique_lock lock{mutex_};
    if (!jobs_.empty() && !stop_.stop_requested()) {
        return;
    }
    std::stop_source stop = stop_ = {};
    const Jobs earlier = std::exchange(jobs_, {});
    lock.unlock();
    std::ranges::for_each(earlier, &WatchJob::stop);
    const std::stop_callback on_cancel{cancel, [this] { request_stop(); }};
    try {
        Runtime& runtime = db_.runtime();
        const auto lanes = plan_relay(runtime, options_, destination_.identity);
        if (const Feed feed{lanes.front().source.feed}; !feed.is_default()) {
            runtime.installer(options_.watch.start_timeout, stop.get_token()).declare(declared_feed(feed.name()));
        }
        for (const std::string& warning : stray_cursors(runtime, lanes)) {
            report({ErrorKind::input, warning});
        }
        Jobs made;
        for (const RelayLane& lane : lanes) {
            made.push_back(make_job(lane, made.size(), stop.get_token()));
        }
        lock.lock();
        jobs_ = made;
        lane_states_.assign(made.size(), Status::starting);
        lock.unlock();
        for (const auto& job : made) {
            job->start(stop.get_token());
        }
    } catch (const Stopped&) {
        return;
    } catch (...) {
        request_stop();
        wait();
        throw;
    }
}

RelayJob::Jobs RelayJob::jobs() const {
    const std::lock_guard lock{mutex_};
    return jobs_;
}

void RelayJob::request_stop() {
    std::unique_lock lock{mutex_};
    std::stop_source stop = stop_;
    lock.unlock();
    stop.request_stop();
    std::ranges::for_each(jobs(), &WatchJob::request_stop);
}

void RelayJob::wait() {
    std::ranges::for_each(jobs(), &WatchJob::wait);
}

RelayStatus RelayJob::status() const {
    const std::lock_guard lock{mutex_};
    return status_;
}

void RelayJob::send(std::span<SinkRecord> records, const std::stop_token& stop) {
    const std::lock_guard sending{send_mutex_};
    block_sigpipe_on_this_thread();
    try {
        destination_.sink->send(records, stop);
    } catch (...) {
        count(records, false);
        if (stop.stop_requested()) {
            throw Stopped{};
        }
        throw;
    }
    count(records, true);
}

void RelayJob::count(std::span<const SinkRecord> records, bool all_delivered) {
    std::unique_lock lock{mutex_};
    const std::int64_t before = status_.delivered;
    for (const SinkRecord& record : records) {
        if (all_delivered || record.delivered) {
            ++status_.delivered;
            status_.bytes += std::ssize(record.body);
        }
    }
    if (status_.delivered > before) {
        status_.last_delivery_time = time_now();
    }
    const bool recovered = all_delivered && std::exchange(status_.stalled, false);
    lock.unlock();
    if (recovered) {
        log(db_.runtime().logger(), LogLevel::info, "Relay '{}' delivers again.", options_.name);
    }
}

void RelayJob::on_status(std::size_t lane, Status state) {
    std::unique_lock lock{mutex_};
    lane_states_.at(lane) = state;
    const Status now = overall(lane_states_);
    const bool changed = std::exchange(status_.state, now) != now;
    status_.stalled = status_.stalled && now != Status::standby && now != Status::stopped;
    lock.unlock();
    if (state == Status::failed) {
        request_stop();
    }
    if (changed && options_.watch.on_status) {
        options_.watch.on_status(now);
    }
}

void RelayJob::report(const Error& error) {
    std::unique_lock lock{mutex_};
    const bool blocks = error.kind() == ErrorKind::value && options_.watch.on_refused == OnRefused::block;
    status_.stalled = status_.stalled || blocks || error.kind() == ErrorKind::handler;
    ++status_.errors;
    status_.last_error = error.what();
    status_.last_error_time = time_now();
    lock.unlock();
    if (options_.watch.on_error) {
        options_.watch.on_error(error);
    } else {
        log(db_.runtime().logger(), LogLevel::warning, "Relay '{}': {}", options_.name, error.what());
    }
}

}  // namespace rowcast

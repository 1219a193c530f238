#include "feed/janitor.hpp"

#include "base/errors.hpp"
#include "base/log.hpp"
#include "feed/census.hpp"

namespace rowcast {
namespace {

/// Says whether a chore is due, and if so sets its next time.
bool is_due(Instant& next, Duration interval) {
    const bool due = Clock::now() >= next;
    if (due) {
        next = Clock::now() + interval;
    }
    return due;
}

}  // namespace

Janitor::Janitor(const Engine& engine, SessionPool& pool, const Seats& seats, Pump& pump)
    : engine_(engine), pool_(pool), seats_(seats), pump_(pump), thread_([this](const std::stop_token& stop) {
          work(stop);
      }) {}

void Janitor::work(const std::stop_token& stop) try {
    Instant next_sweep = Clock::now() + 1min;
    Instant next_warning{};
    while (true) {
        pause(1500ms, stop);
        const auto seats = seats_.all();
        try {
            if (seats.empty()) {
                continue;
            }
            check_health(seats);
            measure_lag(seats);
            trim(seats, stop);
            if (is_due(next_sweep, 1min)) {
                Installer{engine_, pool_, stop, 1s}.sweep();
            }
            if (is_due(next_warning, 10min)) {
                warn_of_absent_readers();
            }
        } catch (const Error& error) {
            log(engine_.options().logger, LogLevel::debug, "Housekeeping failed: {}", error.what());
        }
    }
} catch (const Stopped&) {
    return;
}

void Janitor::check_health(const std::vector<std::shared_ptr<Seat>>& seats) {
    std::map<std::string, FeedHealth> feeds;
    try {
        feeds = pool_.with([](Session& session) { return inspect(session); });
    } catch (const Error& error) {
        if (error.retryable()) {
            throw;
        }
    }
    for (const auto& seat : seats) {
        const auto health = feeds.find(seat->application().feed.name());
        if (health == feeds.end() || health->second.signature != seat->signature()) {
            seat->doubt();
        }
    }
}

void Janitor::measure_lag(const std::vector<std::shared_ptr<Seat>>& seats) {
    for (const auto& seat : telemetry::is_measuring() ? seats : std::vector<std::shared_ptr<Seat>>{}) {
        const Feed& feed = seat->application().feed;
        const auto ask = [&](Session& session) { return session.advance(feed).position; };
        seat->report_lag(seat->subscription()->has_room() ? pump_.known_head(feed) : pool_.with(ask));
    }
}

void Janitor::trim(const std::vector<std::shared_ptr<Seat>>& seats, const std::stop_token& stop) {
    // A deadline keeps the health checks coming; an unfinished feed is taken up again next time.
    const Instant deadline = Clock::now() + 1500ms;
    std::map<std::string, Instant> schedule;
    for (const auto& seat : seats) {
        const Feed& feed = seat->application().feed;
        const auto known = next_trim_.find(feed.name());
        const Duration interval = engine_.traits().temporary_save_interval * 2;
        Instant& next =
            schedule.try_emplace(feed.name(), known == next_trim_.end() ? Instant{} : known->second).first->second;
        while (next <= Clock::now() && Clock::now() < deadline && !stop.stop_requested()) {
            const Instant began = Clock::now();
            if (pool_.with([&](Session& session) { return session.trim(feed); })) {
                pause((Clock::now() - began) / 2, stop);
            } else {
                next = Clock::now() + interval;
            }
        }
    }
    next_trim_ = std::move(schedule);
}

void Janitor::warn_of_absent_readers() {
    const auto feeds = pool_.with(read_catalog);
    for (const auto& [name, record] : feeds) {
        if (std::ranges::none_of(record.readers, [&feed = record.feed, this](const ReaderRecord& reader) {
                return reader.named && !is_active(engine_, feed, reader);
            })) {
            continue;
        }
        const FeedStatus feed = pool_.with([&record = record](Session& session) { return census(session, record); });
        for (const ReaderStatus& reader : feed.readers) {
            if (reader.named && !reader.active) {
                log(engine_.options().logger, LogLevel::warning, "{} {}", absence(feed, reader), drop_advice(reader));
            }
        }
    }
}

}  // namespace rowcast

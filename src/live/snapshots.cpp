#include "live/snapshots.hpp"

#include "base/errors.hpp"
#include "base/log.hpp"
#include "live/rows.hpp"

namespace rowcast::live {
namespace {

constexpr std::size_t rows_batch_bytes = 256 << 10;

bool is_over(const std::shared_ptr<Subscriber>& subscriber) {
    return subscriber->has_ended();
}

}  // namespace

void Snapshots::request(Source& source, std::shared_ptr<Subscriber> subscriber) {
    const std::string identity = subscriber->selection().identity();
    std::unique_lock lock{mutex_};
    if (stop_.stop_requested() || subscriber->has_ended()) {
        return;
    }
    if (waiting_.size() >= limits_.waiting_snapshots && !waiting_.contains(identity)) {
        lock.unlock();
        subscriber->fail("Too many clients are waiting for their rows. Try again later.");
        return;
    }
    subscriber->set_waiting(true);
    const auto [place, is_new] = waiting_.try_emplace(identity);

    place->second.push_back(std::move(subscriber));
    lock.unlock();
    if (is_new) {
        workers_->post([this, &source, identity] { serve(source, identity); });
    }
}

void Snapshots::serve(Source& source, const std::string& identity) {
    std::unique_lock lock{mutex_};
    Subscribers subscribers = std::move(waiting_.extract(identity).mapped());
    lock.unlock();
    // A client that has yet to read its last rows waits for nobody's turn but its own.
    std::erase_if(subscribers, [&](const auto& subscriber) {
        const Pending<> room = subscriber->room();
        const bool is_full = !room.ready() && !subscriber->has_ended();
        if (is_full) {
            room.outcome().on_ready(
                [self = shared_from_this(), &source, subscriber] { self->request(source, subscriber); });
        }
        return is_full || subscriber->has_ended() || stop_.stop_requested();
    });
    const Instant began = Clock::now();
    const auto fail_all = [&](const std::string& why) {
        std::ranges::for_each(subscribers, [&](const auto& each) { each->fail(why); });
    };
    try {
        try {
            if (!subscribers.empty()) {
                send_rows(source, subscribers);
            }
        } catch (const HubError& error) {
            fail_all(error.what());
        } catch (const Error& error) {
            // A search that ran out of time is not repeated. A feed that is missing comes back with its reader.
            const bool was_slow = Clock::now() - began > source.setup().db.runtime().engine().options().timeout / 2;
            if ((error.retryable() && !was_slow) || !source.is_connected()) {
                pause(250ms, stop_.get_token());
                std::ranges::for_each(subscribers, [&](const auto& each) { request(source, each); });
                return;
            }
            log(source.setup().db.runtime().logger(), LogLevel::warning, "Cannot read the rows of live table '{}'. {}",
                subscribers.front()->selection().view().name, printable(error.what()));
            fail_all("The rows cannot be read now. Try again later.");
        }
    } catch (const Stopped&) {
        return;
    }
}

void Snapshots::send_rows(Source& source, const Subscribers& subscribers) {
    if (const std::string problem = source.problem(subscribers.front()->selection().view()); !problem.empty()) {
        throw Error{ErrorKind::schema, problem};
    }
    const Selection& selection = subscribers.front()->selection();
    const std::int64_t epoch = source.epoch();
    const auto [rows, cursor] =
        read_rows(source.setup().db.runtime().pool(), source.setup().feed, selection, limits_,
                  [&] { return !stop_.stop_requested() && !std::ranges::all_of(subscribers, is_over); });
    const auto send = [&](std::string members) {
        Batch batch{std::move(members), selection, std::nullopt};
        std::ranges::for_each(subscribers, [&](const auto& each) { each->send(batch); });
    };
    std::ranges::for_each(subscribers, &Subscriber::send_reset);
    for (auto row = rows.begin(); row != rows.end();) {
        std::string members = R"({"type":"rows","rows":[)";
        for (; row != rows.end() && members.size() < rows_batch_bytes; ++row) {
            (members += *row) += ',';
        }
        members.back() = ']';
        send(std::move(members));
    }
    std::ranges::for_each(subscribers, [&, at = cursor](const auto& each) { each->cursor = at; });
    source.admit(subscribers, epoch);
}

void Snapshots::stop() {
    {
        const std::lock_guard lock{mutex_};
        stop_.request_stop();
    }
    workers_->stop();
}

}  // namespace rowcast::live

#include "hub/answers.hpp"

#include "base/json.hpp"
#include "hub/backplane.hpp"
#include "hub/core.hpp"

namespace rowcast::hub {

Tickets::Ticket Answers::expect() {
    return expected_.issue(hub_.server_id(), Clock::now() + hub_.options().times.acknowledgement);
}

void Answers::take(const std::string& ticket, std::string_view body) {
    std::vector<json::Field> fields;
    if (!json::split_object(body, fields)) {
        expected_.extend(ticket, Clock::now() + hub_.options().times.acknowledgement);
    } else if (json::find(fields, "result").empty()) {
        const auto kind = static_cast<ErrorKind>(parse_number<std::uint8_t>(json::find(fields, "kind")).value_or(0));
        fail(ticket, std::make_exception_ptr(Error{kind, json::unquote(json::find(fields, "error"))}));
    } else if (const auto question = expected_.redeem(ticket)) {
        question->resolve(Json{std::string{json::find(fields, "result")}});
    }
}

void Answers::fail(const std::string& ticket, const std::exception_ptr& failure) {
    if (const auto question = expected_.redeem(ticket)) {
        question->reject(failure);
    }
}

void Answers::fail_all() {
    expected_.expire(Instant::max(), [] { return Error{ErrorKind::connection, "The hub has stopped."}; });
}

void Answers::send(const std::string& ticket, std::string_view body) {
    hub_.backplane()->append(0, Route{.action = Route::Action::answer, .ticket = ticket}.with(body), false);
}

void Answers::owe(const std::string& ticket, const Pending<Json>& result) {
    {
        const std::lock_guard lock{mutex_};
        owed_[ticket] = Clock::now();
    }
    result.outcome().on_ready([this, keep = hub_.shared_from_this(), ticket, result] {
        json::Object answer;
        try {
            answer.raw("result", result.get().text);
        } catch (const Error& error) {
            answer.text("error", error.what()).number("kind", static_cast<int>(error.kind()));
        }
        send(ticket, answer.str());
        const std::lock_guard lock{mutex_};
        owed_.erase(ticket);
    });
}

void Answers::tick(Instant now) {
    // While the database is away no answer can come, and its absence says nothing about the connection.
    expected_.expire(
        now, hub_.backplane()->is_live() ? unknown_connection : +[] {
            return Error{ErrorKind::connection, "No answer came, because the hub's database is away."};
        });
    const std::lock_guard lock{mutex_};
    for (auto& [ticket, announced] : owed_) {
        if (now - announced > hub_.options().times.acknowledgement / 4) {
            announced = now;
            send(ticket, "null");
        }
    }
}

}  // namespace rowcast::hub

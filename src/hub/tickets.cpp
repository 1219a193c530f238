#include "hub/tickets.hpp"

#include <vector>

namespace rowcast::hub {

Tickets::Ticket Tickets::issue(std::string_view prefix, Instant deadline) {
    const Promise<Json> promise;
    const std::lock_guard lock{mutex_};
    std::string id = std::string{prefix} + std::to_string(++issued_);
    open_.try_emplace(id, promise, deadline);
    return {std::move(id), promise.pending()};
}

std::optional<Promise<Json>> Tickets::redeem(std::string_view id) {
    const std::lock_guard lock{mutex_};
    const auto found = open_.find(id);
    return found == open_.end() ? std::nullopt : std::optional{open_.extract(found).mapped().first};
}

void Tickets::extend(std::string_view id, Instant deadline) {
    const std::lock_guard lock{mutex_};
    if (const auto found = open_.find(id); found != open_.end()) {
        found->second.second = deadline;
    }
}

void Tickets::expire(Instant now, Error (*why)()) {
    std::vector<Promise<Json>> overdue;
    {
        const std::lock_guard lock{mutex_};
        std::erase_if(open_, [&](const auto& ticket) {
            const auto& [promise, deadline] = ticket.second;
            if (deadline < now) {
                overdue.push_back(promise);
            }
            return deadline < now;
        });
    }
    for (const Promise<Json>& promise : overdue) {
        promise.reject(why());
    }
}

std::size_t Tickets::size() {
    const std::lock_guard lock{mutex_};
    return open_.size();
}

Error unknown_connection() {
    return {ErrorKind::missing, "There is no such connection, or its server does not answer."};
}

bool is_unknown_connection(const Error& error) {
    return std::string_view{error.what()} == unknown_connection().what();
}

}  // namespace rowcast::hub

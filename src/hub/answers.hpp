#pragma once

#include <map>
#include <mutex>
#include <string>

#include "hub/tickets.hpp"

namespace rowcast::hub {

class Core;

/// Answers between a hub's servers. One that takes long is announced again and again, so that a dead server is told
/// from a slow client. Thread-safe.
class Answers {
public:
    explicit Answers(Core& hub) : hub_(hub) {}

    /// The asking side: a ticket to send with the request, and what becomes of it.
    Tickets::Ticket expect();
    void take(const std::string& ticket, std::string_view body);
    void fail(const std::string& ticket, const std::exception_ptr& failure);
    void fail_all();

    /// The answering side: sends the result when it is ready.
    void owe(const std::string& ticket, const Pending<Json>& result);

    void tick(Instant now);

private:
    void send(const std::string& ticket, std::string_view body);

    Core& hub_;
    Tickets expected_;
    std::mutex mutex_;
    /// When each was last announced.
    std::map<std::string, Instant> owed_;
};

}  // namespace rowcast::hub

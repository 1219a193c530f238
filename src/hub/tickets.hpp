#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/pending.hpp"
#include "rowcast/values.hpp"

namespace rowcast::hub {

/// Questions that await their answers. Thread-safe.
class Tickets {
public:
    struct Ticket {
        std::string id;
        Pending<Json> answer;
    };

    /// The id is `prefix` and a number.
    Ticket issue(std::string_view prefix, Instant deadline);
    /// Nothing if the id is unknown, or has been answered.
    std::optional<Promise<Json>> redeem(std::string_view id);
    void extend(std::string_view id, Instant deadline);
    /// Fails those whose deadline is before `now`.
    void expire(Instant now, Error (*why)());
    [[nodiscard]] std::size_t size();

private:
    std::mutex mutex_;
    std::map<std::string, std::pair<Promise<Json>, Instant>, std::less<>> open_;
    std::uint64_t issued_ = 0;
};

/// What a request to a connection fails with if its server does not have it, or no server answers for it.
Error unknown_connection();
bool is_unknown_connection(const Error& error);

}  // namespace rowcast::hub

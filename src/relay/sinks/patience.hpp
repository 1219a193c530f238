#pragma once

#include <algorithm>
#include <stop_token>

#include "base/clock.hpp"

namespace rowcast {

/// How long a sink waits for an answer: its time-out, or at most a few seconds once the relay is stopping.
class Patience {
public:
    /// How often to ask `is_over` while waiting.
    static constexpr Milliseconds step = 100ms;

    Patience(Duration timeout, std::stop_token stop) : timeout_(timeout), stop_(std::move(stop)) { renew(); }

    /// An answer came, so the time-out begins again.
    void renew() { deadline_ = Clock::now() + timeout_; }

    bool is_over() {
        const Instant now = Clock::now();
        if (stop_.stop_requested()) {
            drained_by_ = std::min(drained_by_, now + 5s);
        }
        return now > std::min(deadline_, drained_by_);
    }

private:
    Duration timeout_;
    std::stop_token stop_;
    Instant deadline_;
    Instant drained_by_ = Instant::max();
};

}  // namespace rowcast

#pragma once

#include <functional>

#include "feed/session_pool.hpp"
#include "live/selection.hpp"

namespace rowcast::live {

struct Rows {
    /// As clients get them.
    std::vector<std::string> rows{};
    Cursor cursor{};
};

/// A selection's rows exactly as they were at some cursor of the feed. They are read with no transaction, and then the
/// changes made meanwhile are applied. Throws Error; HubError if the rows are past a limit; and Stopped once they are
/// no longer wanted.
Rows read_rows(SessionPool& pool, const Feed& feed, const Selection& selection, const LiveLimits& limits,
               const std::function<bool()>& is_wanted);

}  // namespace rowcast::live

#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace rowcast {

/// What browsers may see of a table.
struct LiveOptions {
    /// If empty, the live table's own name.
    std::string table{};
    /// The only columns that clients get, and may filter by. They must include the primary key.
    std::vector<std::string> columns{};
    /// A filter on any of the table's columns, in which `:name` or `:outer.inner` is a claim of the caller's.
    std::string where{};
    /// Needed if `where` has no claim, so that every caller sees the same rows.
    bool all_rows = false;
    /// Let in callers that have no token.
    bool anonymous = false;
    /// As in WatchOptions.
    std::string feed{};
    bool bypass_row_security = false;
};

/// For all of a server's live tables together.
struct LiveLimits {
    /// A subscription whose first rows are more than this is refused.
    std::size_t snapshot_rows = 100'000;
    std::size_t snapshot_bytes = 16 << 20;
    /// How many rows may be read to find them.
    std::size_t scanned_rows = 2'000'000;
    /// How many snapshots are read at once, and how many more may wait for their turn.
    std::size_t snapshots = 2;
    std::size_t waiting_snapshots = 50'000;
};

}  // namespace rowcast

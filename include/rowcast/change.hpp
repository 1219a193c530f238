#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rowcast/values.hpp"

namespace rowcast {

enum class Op : std::uint8_t { insert, update, remove, truncate, snapshot, message, gap };

/// The name that JSON output uses; "delete" for `Op::remove`.
std::string_view to_string(Op op);
std::ostream& operator<<(std::ostream& out, Op op);

/// What every delivery carries.
struct Origin {
    /// The place in the feed. All rows of a snapshot have the position that the snapshot shows the table at.
    std::int64_t position = 0;
    /// Tells this position from the same one handed out again after a restore.
    std::int64_t stamp = 0;
    /// Counts a snapshot's rows from 1. It is -1 for a gap that only this reader has, and otherwise 0.
    std::int64_t index = 0;
    /// When the change was made, by the database's clock.
    Timestamp time{};
    std::string table{};
    /// Where `index` is not 0, a hash of the row or the reason: a snapshot that is taken up again may count otherwise.
    std::uint32_t mark = 0;

    /// Equal for a delivery and its duplicate, and for no two others.
    [[nodiscard]] std::string id() const;
};

template <class T>
struct Change : Origin {
    /// insert, update, remove or snapshot.
    Op op = Op::insert;
    /// The new row; for `Op::remove`, the old one.
    T row{};
    /// The row before an update, unless `old_values` is off.
    std::optional<T> old{};
    /// The primary key as a JSON object, or `null` if the table has none.
    Json key{};
    /// The members whose values an update changed.
    std::vector<std::string> changed{};
    /// The optional members that are empty because their column was not captured, and not because it is NULL.
    std::vector<std::string> missing{};
};

/// Says that whatever was derived from earlier changes is no longer right.
struct Reset : Origin {
    /// gap or truncate.
    Op op = Op::gap;
    std::string reason{};
};

}  // namespace rowcast

#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "rowcast/change.hpp"

/// The seam between the watch machinery and the code that is compiled per row type. Not part of the API.
namespace rowcast::detail {

/// A member of a JSON object. `name` is still escaped, without its quotes. An empty `value` means "not captured".
struct Field {
    std::string_view name;
    std::string_view value;
};

struct RawRow {
    bool present = false;
    std::span<const Field> fields{};
    /// The same fields as one JSON object, where that was at hand; otherwise empty.
    std::string_view text{};
};

/// A selected entry. Its views last until `Receiver::stage` returns.
struct RawChange {
    Op op = Op::insert;
    std::int64_t position = 0;
    std::int64_t stamp = 0;
    std::int64_t index = 0;
    std::uint32_t mark = 0;
    Timestamp time{};
    /// The table, or a message's type.
    std::string_view source{};
    RawRow key{};
    RawRow before{};
    RawRow after{};
    /// Escaped names, as in Field.
    std::span<const std::string_view> changed{};
    /// A message's key, and its headers as a JSON object; null views when absent.
    std::string_view message_key{};
    std::string_view headers{};
    /// A message's payload, or a gap's reason.
    std::string_view body{};
};

/// Thrown by a Receiver for the field at `index`.
struct BadField {
    std::size_t index;
    std::string reason;
};

/// Collects changes and hands them to the user's code. Never called concurrently.
class Receiver {
public:
    virtual ~Receiver() = default;

    /// Converts and keeps a change. Returns false, keeping nothing, to end the watch before this change.
    virtual bool stage(const RawChange& change) = 0;
    /// Hands over what is staged. If it throws it may be called again.
    virtual void flush() = 0;
    /// Forgets what is staged.
    virtual void clear() = 0;
    /// How many changes to stage before a flush, at most.
    [[nodiscard]] virtual std::size_t capacity() const = 0;
    /// Whether gaps, truncates and messages are staged too.
    [[nodiscard]] virtual bool takes_all_entries() const { return false; }
    /// After `flush` has thrown: how many of the staged changes, from the first, were dealt with all the same.
    [[nodiscard]] virtual std::size_t taken() const { return 0; }
    /// What errors call it.
    [[nodiscard]] virtual std::string_view noun() const { return "handler"; }
};

/// Appends the row as a JSON object, or `null`.
void append_json(std::string& out, const RawRow& row);
/// Fills in all that a Change has besides its rows.
void copy_details(const RawChange& from, Origin& origin, Json& key, std::vector<std::string>& changed);

}  // namespace rowcast::detail

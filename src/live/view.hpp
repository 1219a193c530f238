#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "feed/model.hpp"
#include "rowcast/live_options.hpp"

namespace rowcast::live {

using Fields = std::span<const json::Field>;

/// Throws Error for what is wrong with a live table's options, whatever its table is like. Returns its name as clients
/// may give it, in lower case.
std::string check_live(std::string_view name, const LiveOptions& options, bool checks_users);

/// A live table's options, with every name resolved to a column's own.
struct View {
    /// Throws Error if the options do not fit the table.
    View(std::string given_name, LiveOptions given, Table described);

    /// Appends an object of some columns of a row, with each number that JavaScript would round as a string. Returns
    /// false if the row lacks one.
    static bool append(std::string& out, Fields row, std::span<const std::string> escaped_columns);

    std::string name;
    LiveOptions options;
    Table table;
    /// The same with only the exposed columns.
    Table exposed;
    std::vector<std::string> claims;
    /// What the feed must capture.
    std::vector<std::string> needs;
    /// As JSON spells them.
    std::vector<std::string> shown_columns;
    std::vector<std::string> key_columns;
    /// Equal for views that show the same columns.
    std::string layout;
    /// Equal for views whose rows, keys and filters mean the same.
    std::string meaning;
};

}  // namespace rowcast::live

#include "rowcast/change.hpp"

#include <fmt/core.h>

#include <array>
#include <ostream>

#include "base/json.hpp"

namespace rowcast {

std::string_view to_string(Op op) {
    static constexpr std::array<std::string_view, 7> names{"insert",   "update",  "delete", "truncate",
                                                           "snapshot", "message", "gap"};
    return names.at(static_cast<std::size_t>(op));
}

std::ostream& operator<<(std::ostream& out, Op op) {
    return out << to_string(op);
}

std::string Origin::id() const {
    std::string text = fmt::format("{}-{:016x}", position, static_cast<std::uint64_t>(stamp));
    if (index == 0) {
        return text;
    }
    return fmt::format("{}-{}-{:08x}", text, index > 0 ? std::to_string(index) : "gap", mark);
}

void detail::append_json(std::string& out, const RawRow& row) {
    if (!row.present || !row.text.empty()) {
        out += row.present ? row.text : "null";
        return;
    }
    out += '{';
    for (const Field& field : row.fields) {
        if (!field.value.empty()) {
            out += '"';
            out += field.name;
            out += "\":";
            out += field.value;
            out += ',';
        }
    }
    if (out.back() == ',') {
        out.pop_back();
    }
    out += '}';
}

void detail::copy_details(const RawChange& from, Origin& origin, Json& key, std::vector<std::string>& changed) {
    origin.position = from.position;
    origin.stamp = from.stamp;
    origin.index = from.index;
    origin.mark = from.mark;
    origin.time = from.time;
    origin.table = from.source;
    key.text.clear();
    append_json(key.text, from.key);
    changed.clear();
    for (const auto name : from.changed) {
        changed.push_back(json::unescape(name));
    }
}

}  // namespace rowcast

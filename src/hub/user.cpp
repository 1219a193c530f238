#include "rowcast/user.hpp"

#include <cstdint>
#include <cstring>
#include <utility>

#include "base/json.hpp"
#include "base/text.hpp"

namespace rowcast {
namespace {

/// A claim's own name may have dots in it, as a URL does, so the longest name that fits is tried first.
std::string_view find_claim(std::string_view object, std::string_view path) {
    std::vector<json::Field> fields;
    if (!json::split_object(object, fields)) {
        return {};
    }
    for (std::size_t end = path.size(); end != std::string_view::npos && end > 0; end = path.rfind('.', end - 1)) {
        for (const json::Field& field : fields) {
            if (json::unescape(field.name) == path.substr(0, end)) {
                return end == path.size() ? field.value : find_claim(field.value, path.substr(end + 1));
            }
        }
    }
    return {};
}

std::optional<std::string_view> first_of(const std::vector<std::string_view>& values) {
    return values.empty() ? std::nullopt : std::optional{values.front()};
}

}  // namespace

std::optional<Json> User::claim(std::string_view path) const {
    const std::string_view value = find_claim(claims.text, path);
    return value.empty() ? std::nullopt : std::optional{Json{std::string{value}}};
}

bool User::has(std::string_view path, std::string_view value) const {
    std::vector<std::string_view> items;
    const std::string_view found = find_claim(claims.text, path);
    if (!json::split_array(found, items) && !found.empty() && found != "null") {
        items = {found};
    }
    return std::ranges::any_of(items, [&](std::string_view item) { return json::unquote(item) == value; });
}

void Request::add(char kind, std::string_view name, std::string_view value) {
    packed_ += kind;
    for (const std::string_view text : {name, value}) {
        const auto size = static_cast<std::uint32_t>(text.size());
        packed_.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
    }
}

std::vector<std::string_view> Request::find(char kind, std::string_view name) const {
    std::string_view rest = packed_;
    const auto take_text = [&rest] {
        std::uint32_t size = 0;
        std::memcpy(&size, rest.data(), sizeof size);
        return std::exchange(rest, rest.substr(sizeof size + size)).substr(sizeof size, size);
    };
    std::vector<std::string_view> values;
    while (!rest.empty()) {
        const bool is_of_kind = std::exchange(rest, rest.substr(1)).front() == kind;
        const bool has_name = equal_ignoring_case(take_text(), name);
        if (const std::string_view value = take_text(); is_of_kind && has_name) {
            values.push_back(value);
        }
    }
    return values;
}

std::optional<std::string_view> Request::header(std::string_view name) const {
    return first_of(find('h', name));
}

std::optional<std::string_view> Request::query(std::string_view name) const {
    return first_of(find('q', name));
}

std::vector<std::string_view> Request::queries(std::string_view name) const {
    return find('q', name);
}

}  // namespace rowcast

#include <cstdint>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "rowcast/user.hpp"

namespace rowcast {
namespace {

std::optional<std::string_view> first_of(const std::vector<std::string_view>& values) {
    return values.empty() ? std::nullopt : std::optional{values.front()};
}

}  // namespace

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

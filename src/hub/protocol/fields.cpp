#include "hub/protocol/fields.hpp"

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace rowcast::hub {
namespace {

/// Ids and names come back in replies, and are kept for as long as a call lasts.
constexpr std::size_t longest_name = 1024;

void demand(bool holds, std::string_view name, std::string_view expected) {
    if (!holds) {
        fail(ErrorKind::input, "Expected '{}' to be {}.", name, expected);
    }
}

std::optional<std::string> text_in(std::string_view value, std::string_view name) {
    if (value.empty() || value == "null") {
        return std::nullopt;
    }
    demand(json::is_string(value), name, "a string");
    return json::unquote(value);
}

std::string name_in(std::string_view value, std::string_view name, bool required) {
    std::string text = text_in(value, name).value_or("");
    demand(text.size() <= longest_name && (!text.empty() || !required), name, "a string of 1 to 1024 bytes");
    return text;
}

std::vector<std::string> stream_ids_in(std::string_view value) {
    std::vector<std::string_view> items;
    demand(value.empty() || value == "null" || json::split_array(value, items), "streamIds", "an array");
    std::vector<std::string> ids;
    ids.reserve(items.size());
    for (const std::string_view item : items) {
        ids.push_back(name_in(item, "streamIds", true));
    }
    return ids;
}

}  // namespace

Type Fields::read_type() const {
    const auto number = parse_number<int>(type);
    demand(number.has_value(), "type", "a number");
    return *number > 0 && *number <= static_cast<int>(Type::sequence) ? static_cast<Type>(*number) : Type::unknown;
}

Inbound Fields::read() const {
    Inbound message{.type = read_type(), .value = std::string{value}};
    if (is_counted(message.type)) {
        message.id = name_in(id, "invocationId", message.type != Type::invocation);
    }
    if (message.type == Type::invocation || message.type == Type::stream_invocation) {
        message.target = name_in(target, "target", true);
        demand(value.starts_with('['), "arguments", "an array");
        message.stream_ids = stream_ids_in(stream_ids);
    } else if (message.type == Type::completion || message.type == Type::close) {
        message.error = text_in(error, "error");
        demand(!message.error || value.empty(), "result", "absent beside an error");
    } else if (message.type == Type::ack || message.type == Type::sequence) {
        message.sequence = parse_number<std::int64_t>(sequence).value_or(-1);
        demand(message.sequence >= 0, "sequenceId", "a whole number");
    } else if (message.type == Type::stream_item && value.empty()) {
        message.value = "null";  // JavaScript leaves out an item that is undefined.
    }
    return message;
}

}  // namespace rowcast::hub

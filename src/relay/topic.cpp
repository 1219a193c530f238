#include "relay/topic.hpp"

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace rowcast {
namespace {

/// A message's key, or the values of a row's.
std::string key_words(const RelayEvent& event) {
    std::vector<json::Field> columns;
    if (event.op == Op::message || !event.key || !json::split_object(*event.key, columns)) {
        return std::string{event.key.value_or("")};
    }
    return join(columns, "_", [](const json::Field& column) { return json::unquote(column.value); });
}

}  // namespace

TopicTemplate::TopicTemplate(std::string_view text, bool ascii_only) : ascii_only_(ascii_only) {
    const std::vector<std::string> names{"{table}", "{op}", "{type}", "{key}", "{feed}", "{relay}"};
    for (auto open = text.find_first_of("{}"); open != std::string_view::npos; open = text.find_first_of("{}")) {
        const auto close = text.find('}', open);
        const std::string name = lower(text.substr(open, close == std::string_view::npos ? close : close + 1 - open));
        const auto found = std::ranges::find(names, name);
        if (found == names.end()) {
            fail(ErrorKind::input, "A topic cannot hold {}.{} The placeholders are {}.", cite(name),
                 suggest(name, names), join(names, ", "));
        }
        pieces_.push_back({std::string{text.substr(0, open)}, static_cast<Slot>(found - names.begin())});
        text.remove_prefix(close + 1);
    }
    pieces_.push_back({std::string{text}, Slot::none});
}

void TopicTemplate::append_value(std::string& out, std::string_view value, bool keep_dots) const {
    const bool is_text = is_utf8(value);
    const bool keep_other_letters = is_text && !ascii_only_;
    for (std::size_t index = 0; index < value.size(); ++index) {
        const char byte = value[index];
        const bool plain =
            is_digit(byte) || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '-';
        const bool parts = byte == '.' && keep_dots && index > 0 && index + 1 < value.size() && out.back() != '.';
        if (plain || parts || (keep_other_letters && static_cast<unsigned char>(byte) >= 0x80U)) {
            out += byte;
        } else if (starts_character(byte) || !is_text) {
            out += '_';
        }
    }
    out += value.empty() ? "_" : "";
}

void TopicTemplate::append(std::string& out, const RelayEvent& event) const {
    for (const Piece& piece : pieces_) {
        out += piece.literal;
        switch (piece.then) {
        case Slot::table:
            append_value(out, event.table.empty() ? event.feed : event.table, true);
            break;
        case Slot::op:
            out += to_string(event.op);
            break;
        case Slot::type:
            append_value(out, event.type.empty() ? to_string(event.op) : event.type, true);
            break;
        case Slot::key:
            append_value(out, key_words(event), false);
            break;
        case Slot::feed:
            append_value(out, event.feed, true);
            break;
        case Slot::relay:
            append_value(out, event.relay, true);
            break;
        case Slot::none:
            break;
        }
    }
}

}  // namespace rowcast

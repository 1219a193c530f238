#include "base/json.hpp"
#include "base/text.hpp"
#include "watch/filter/node.hpp"

namespace rowcast::filter {
namespace {

using Type = Node::Type;
using Values = std::span<const std::string_view>;
/// Nothing is NULL.
using Text = std::optional<std::string_view>;

std::string_view without_padding(std::string_view text) {
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::string_view first_character(std::string_view text) {
    return leading_characters(text, 1);
}

std::optional<bool> read_boolean(std::string_view text) {
    for (const std::string_view word : {"true", "t", "yes", "on", "1"}) {
        if (equal_ignoring_case(text, word)) {
            return true;
        }
    }
    for (const std::string_view word : {"false", "f", "no", "off", "0"}) {
        if (equal_ignoring_case(text, word)) {
            return false;
        }
    }
    return std::nullopt;
}

std::string_view strip(std::string_view text, std::string_view characters, bool left, bool right) {
    const auto is_listed = [&](std::string_view character) {
        return characters.find(character) != std::string_view::npos;
    };
    while (left && !text.empty() && is_listed(first_character(text))) {
        text.remove_prefix(first_character(text).size());
    }
    while (right && !text.empty()) {
        std::size_t last = text.size() - 1;
        while (last > 0 && !starts_character(text[last])) {
            --last;
        }
        right = is_listed(text.substr(last));
        text = right ? text.substr(0, last) : text;
    }
    return text;
}

Text substring(std::string_view text, std::span<const std::string_view> bounds) {
    const auto start = parse_number<std::int32_t>(bounds.front());
    const auto count = bounds.size() > 1 ? parse_number<std::int32_t>(bounds[1]) : std::optional{0};
    if (!start || !count || *count < 0) {
        return std::nullopt;
    }
    const auto characters_before = [&](std::int64_t place) {
        return leading_characters(text, static_cast<std::size_t>(std::max<std::int64_t>(place - 1, 0)));
    };
    const std::string_view head = bounds.size() > 1 ? characters_before(std::int64_t{*start} + *count) : text;
    return head.substr(characters_before(*start).size());
}

/// Drops the start of `text` in which the first character of `pattern` does not occur.
void skip_to_candidate(std::string_view& text, std::string_view pattern, std::string_view escape) {
    const std::string_view wanted = first_character(pattern);
    if (wanted != "_" && wanted != escape) {
        text.remove_prefix(wanted.empty() ? text.size() : std::min(text.find(wanted), text.size()));
    }
}

/// Backtracks to the latest % only, so that no pattern takes more than its length times the text's.
bool is_like(std::string_view text, std::string_view pattern, std::string_view escape) {
    std::optional<std::pair<std::string_view, std::string_view>> retry;
    while (true) {
        const bool escaped = !escape.empty() && pattern.starts_with(escape) && pattern.size() > escape.size();
        const std::string_view wanted = first_character(pattern.substr(escaped ? escape.size() : 0));
        if (wanted == "%" && !escaped) {
            pattern.remove_prefix(1);
            retry = {text, pattern};
        } else if (text.empty()) {
            return pattern.empty();
        } else if (!wanted.empty() && ((wanted == "_" && !escaped) || wanted == first_character(text))) {
            text.remove_prefix(first_character(text).size());
            pattern.remove_prefix(wanted.size() + (escaped ? escape.size() : 0));
        } else if (retry) {
            retry->first.remove_prefix(first_character(retry->first).size());
            skip_to_candidate(retry->first, retry->second, escape);
            std::tie(text, pattern) = *retry;
        } else {
            return false;
        }
    }
}

Text value_of(const Node& node, Values values);

Text call(const Node& node, Values values) {
    std::array<std::string_view, 3> arguments{"", " "};
    for (std::size_t index = 0; index < node.operands.size(); ++index) {
        const Node& operand = node.operands[index];
        const Text argument = value_of(operand, values);
        if (!argument) {
            return std::nullopt;
        }
        arguments.at(index) = operand.kind == Kind::padded_text ? without_padding(*argument) : *argument;
    }
    const std::string_view text = arguments[0];
    switch (node.type) {
    case Type::lower:
        return node.scratch = lower(text);
    case Type::upper:
        return node.scratch = upper(text);
    case Type::length:
        return node.scratch = std::to_string(std::ranges::count_if(text, starts_character));
    case Type::substring:
        return substring(text, std::span{arguments}.subspan(1, node.operands.size() - 1));
    default:
        return strip(text, arguments[1], node.type != Type::rtrim, node.type != Type::ltrim);
    }
}

Text value_of(const Node& node, Values values) {
    if (node.type == Type::literal) {
        return node.text;
    }
    if (node.type == Type::null || (node.type == Type::column && values[node.slot] == "null")) {
        return std::nullopt;
    }
    if (node.type == Type::column) {
        return json::unquote(values[node.slot], node.scratch);
    }
    if (node.type < Type::all_of) {
        return call(node, values);
    }
    const auto truth = evaluate(node, values);
    return truth ? Text{*truth ? "true" : "false"} : std::nullopt;
}

bool holds(Relation relation, std::weak_ordering order) {
    const std::array answers{std::is_eq(order),   std::is_neq(order), std::is_lt(order),
                             std::is_lteq(order), std::is_gt(order),  std::is_gteq(order)};
    return answers.at(static_cast<std::size_t>(relation));
}

/// Where no operand has a kind, a column that holds a JSON number makes the comparison numeric.
Kind kind_for(const Node& comparison, Values values) {
    if (comparison.operand_kind != Kind::any) {
        return comparison.operand_kind;
    }
    const bool numeric = std::ranges::any_of(comparison.operands, [&](const Node& operand) {
        return operand.type == Type::column && is_json_number(values[operand.slot]);
    });
    return numeric ? Kind::number : Kind::text;
}

/// SQL's OR over `count` truths if `decisive` is true, and its AND otherwise.
template <class Truth>
std::optional<bool> combine(bool decisive, std::size_t count, Truth truth) {
    bool unknown = false;
    for (std::size_t index = 0; index < count; ++index) {
        const std::optional<bool> next = truth(index);
        if (next == decisive) {
            return decisive;
        }
        unknown = unknown || !next;
    }
    return unknown ? std::nullopt : std::optional{!decisive};
}

std::optional<bool> compare(const Node& node, Values values) {
    const Kind kind = kind_for(node, values);
    const auto read = [&](const Node& operand) {
        if (operand.constant) {
            return operand.constant;
        }
        const Text text = value_of(operand, values);
        const auto value = text ? Comparable::read(kind, *text) : std::nullopt;
        if (operand.type == Type::literal && node.operand_kind != Kind::any) {
            operand.constant = value;
        }
        return value;
    };
    const auto left = read(node.operands.front());
    if (!left) {
        return std::nullopt;
    }
    return combine(node.type == Type::compare_any, node.relations.size(), [&](std::size_t index) {
        const auto right = read(node.operands[index + 1]);
        return right ? std::optional{holds(node.relations[index], left->compare(kind, *right))} : std::nullopt;
    });
}

}  // namespace

std::optional<Comparable> Comparable::read(Kind kind, std::string_view text) {
    const auto as_time = [](std::optional<Moment> moment) {
        return moment ? std::optional{Comparable{.moment = *moment}} : std::nullopt;
    };
    switch (kind) {
    case Kind::number: {
        const auto number = Number::parse(trim(text));
        return number ? std::optional{Comparable{.number = *number}} : std::nullopt;
    }
    case Kind::boolean: {
        const auto truth = read_boolean(trim(text));
        return truth ? std::optional{Comparable{.text = *truth ? "1" : "0"}} : std::nullopt;
    }
    case Kind::uuid: {
        const auto uuid = Uuid::parse(text);
        return uuid ? std::optional{Comparable{.uuid = *uuid}} : std::nullopt;
    }
    case Kind::instant:
        return as_time(parse_instant(trim(text)));
    case Kind::time_of_day:
        return as_time(parse_time_of_day(trim(text)));
    default:
        return Comparable{.text = kind == Kind::padded_text ? without_padding(text) : text};
    }
}

std::weak_ordering Comparable::compare(Kind kind, const Comparable& other) const {
    if (kind == Kind::number) {
        return number <=> other.number;
    }
    if (kind == Kind::instant || kind == Kind::time_of_day) {
        return moment <=> other.moment;
    }
    return kind == Kind::uuid ? uuid <=> other.uuid : text <=> other.text;
}

std::optional<bool> evaluate(const Node& condition, Values values) {
    const auto& operands = condition.operands;
    switch (condition.type) {
    case Type::all_of:
    case Type::any_of:
        return combine(condition.type == Type::any_of, operands.size(),
                       [&](std::size_t index) { return evaluate(operands[index], values); });
    case Type::negation: {
        const auto truth = evaluate(operands.front(), values);
        return truth ? std::optional{!*truth} : std::nullopt;
    }
    case Type::is_null:
        return !value_of(operands.front(), values);
    case Type::like: {
        const Text text = value_of(operands[0], values);
        const Text pattern = value_of(operands[1], values);
        return text && pattern ? std::optional{is_like(*text, *pattern, condition.text)} : std::nullopt;
    }
    case Type::compare_any:
    case Type::compare_all:
        return compare(condition, values);
    default: {
        const Text text = value_of(condition, values);
        return text ? read_boolean(*text) : std::nullopt;
    }
    }
}

}  // namespace rowcast::filter

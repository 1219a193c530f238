#include "cli/config/section.hpp"

#include <array>
#include <cmath>
#include <cstdlib>

#include "base/errors.hpp"

namespace rowcast::cli {
namespace {

using NodeType = ConfigNode::Type;

/// "1.5h", or a number of seconds.
std::optional<std::chrono::milliseconds> parse_length(std::string_view text) {
    static const std::map<std::string, double> units{{"", 1000},      {"ms", 1},        {"s", 1000},      {"m", 60'000},
                                                     {"min", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}};
    const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto number = parse_number<double>(text.substr(0, digits));
    const auto unit = units.find(lower(trim(text.substr(digits))));
    if (!number || unit == units.end() || *number * unit->second > 1e15) {
        return std::nullopt;
    }
    return std::chrono::milliseconds{std::llround(*number * unit->second)};
}

bool is_variable_name(const std::string& name) {
    return !name.empty() && lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

std::vector<std::string> variable_names() {
    std::vector<std::string> names;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view pair = *entry;
        names.emplace_back(pair.substr(0, pair.find('=')));
    }
    return names;
}

}  // namespace

Section::Section(std::shared_ptr<const File> file, const ConfigNode& node, std::string title)
    : file_(std::move(file)), node_(&node), title_(std::move(title)) {}

Section Section::load(const std::string& path, Unset unset) {
    const auto file = std::make_shared<const File>(path, unset, read_document(path));
    return {file, file->root, "the top level"};
}

const ConfigNode* Section::child(std::string_view key) const {
    const auto found = std::ranges::find(node_->children, key, &ConfigNode::key);
    return found == node_->children.end() ? nullptr : &*found;
}

const ConfigNode* Section::find(std::string_view key) {
    asked_.emplace_back(key);
    return child(key);
}

bool Section::has_table(std::string_view key) const {
    return has(key) && child(key)->type == NodeType::table;
}

std::string Section::place(std::string_view key) const {
    return fmt::format("{}:{}", file_->path, (has(key) ? child(key) : node_)->line);
}

void Section::reject(std::string_view key, std::string_view problem) const {
    fail(ErrorKind::input, "{}: {}", place(key), problem);
}

void Section::reject(const ConfigNode& node, std::string_view problem) const {
    fail(ErrorKind::input, "{}:{}: {}", file_->path, node.line, problem);
}

void Section::reject_type(const ConfigNode& node, std::string_view key, std::string_view wanted) const {
    static constexpr std::array found{"this text", "this number", "this number", "true or false",
                                      "a date",    "a list",      "a table"};
    reject(node, fmt::format("`{}` takes {}, and not {}.", key, wanted, found.at(static_cast<std::size_t>(node.type))));
}

void Section::finish() const {
    for (const ConfigNode& node : node_->children) {
        if (!contains(asked_, node.key)) {
            const std::string nearest = suggest(node.key, asked_);
            reject(node,
                   fmt::format("There is no key {} in {}.{}", cite(node.key), title_,
                               nearest.empty()
                                   ? fmt::format(" Its keys are {}. A key belongs to the last [section] above it.",
                                                 join(asked_, ", "))
                                   : nearest));
        }
    }
}

Section Section::table(std::string_view key) {
    static const ConfigNode none;
    const ConfigNode* node = find(key);
    if (node != nullptr && node->type != NodeType::table) {
        reject_type(*node, key, "a table");
    }
    return {file_, node == nullptr ? none : *node, fmt::format("[{}]", key)};
}

std::vector<Section> Section::tables(std::string_view key) {
    std::vector<Section> sections;
    const ConfigNode* list = find(key);
    for (const ConfigNode* node : list == nullptr ? Nodes{} : items(*list, key)) {
        if (node->type != NodeType::table) {
            reject_type(*node, key, fmt::format("tables that each begin with [[{}]]", key));
        }
        sections.push_back({file_, *node, fmt::format("[[{}]]", key)});
    }
    return sections;
}

std::string Section::expanded(const ConfigNode& node) const {
    std::string out;
    std::string_view rest = node.text;
    for (auto open = rest.find("${"); open != std::string_view::npos; open = rest.find("${")) {
        out += rest.substr(0, open);
        if (open > 0 && rest[open - 1] == '$') {
            rest.remove_prefix(open + 2);
            out += '{';
            continue;
        }
        const auto close = rest.find('}', open);
        const std::string_view inside = rest.substr(open + 2, close - open - 2);
        const std::string name{inside.substr(0, inside.find(":-"))};
        if (close == std::string_view::npos || !is_variable_name(name)) {
            reject(node,
                   "A variable is written ${NAME} or ${NAME:-default}. For those characters themselves, write $${.");
        }
        const char* value = std::getenv(name.c_str());
        if (name.size() < inside.size() && (value == nullptr || *value == '\0')) {
            out += inside.substr(name.size() + 2);
        } else if (value != nullptr && *value != '\0') {
            out += value;
        } else if (file_->unset == Unset::keep) {
            out += rest.substr(open, close + 1 - open);
        } else if (value != nullptr) {
            // An empty secret would quietly turn signing or a login off.
            reject(node, fmt::format("The environment variable {0} is empty. If it may be, write ${{{0}:-}}.", name));
        } else {
            reject(node,
                   fmt::format("The environment variable {} is not set.{}", name, suggest(name, variable_names())));
        }
        rest.remove_prefix(close + 1);
    }
    return out.append(rest);
}

/// A value of this type, or a text with a variable that may stand for one; otherwise nothing.
std::string Section::scalar(const ConfigNode& node, NodeType type) const {
    if (node.type == NodeType::text && node.text.find("${") != std::string::npos) {
        return lower(trim(expanded(node)));
    }
    return node.type == type ? node.text : "";
}

Section::Nodes Section::items(const ConfigNode& node, std::string_view key) const {
    if (node.type != NodeType::list) {
        return {&node};
    }
    if (node.children.empty()) {
        reject(node, fmt::format("`{}` is an empty list. Fill it, or leave it out.", key));
    }
    Nodes nodes;
    for (const ConfigNode& item : node.children) {
        nodes.push_back(&item);
    }
    return nodes;
}

std::string Section::word_among(const ConfigNode& node, std::string_view key,
                                const std::vector<std::string>& words) const {
    if (node.type != NodeType::text) {
        reject_type(node, key, "one of " + join(words, ", ") + " in quotes");
    }
    std::string word = lower(trim(expanded(node)));
    if (!contains(words, word)) {
        reject(node, fmt::format("`{}` takes one of {}; not {}.{}", key, join(words, ", "), cite(node.text),
                                 suggest(word, words)));
    }
    return word;
}

void Section::convert(const ConfigNode& node, std::string_view key, std::string& target) const {
    if (node.type != NodeType::text) {
        reject_type(node, key, "a text in quotes");
    }
    target = expanded(node);
    if (contains(target, '\0')) {
        reject(node, fmt::format("`{}` cannot hold a NUL character.", key));
    }
}

void Section::convert(const ConfigNode& node, std::string_view key, bool& target) const {
    const std::string text = scalar(node, NodeType::boolean);
    if (text != "true" && text != "false") {
        reject_type(node, key, "true or false without quotes");
    }
    target = text == "true";
}

void Section::convert(const ConfigNode& node, std::string_view key, std::int64_t& target) const {
    const auto number = parse_number<std::int64_t>(scalar(node, NodeType::integer));
    if (!number) {
        reject_type(node, key, "a whole number without quotes");
    }
    target = *number;
}

void Section::convert(const ConfigNode& node, std::string_view key, std::size_t& target) const {
    std::int64_t number = 0;
    convert(node, key, number);
    if (number < 0) {
        reject_type(node, key, "a whole number from 0");
    }
    target = static_cast<std::size_t>(number);
}

void Section::convert(const ConfigNode& node, std::string_view key, std::chrono::milliseconds& target) const {
    const auto length = parse_length(trim(expanded(node)));
    if (!length) {
        reject_type(node, key, R"(a number of seconds, or a time such as "250ms", "30s", "5m", "12h" or "7d")");
    }
    target = *length;
}

void Section::convert(const ConfigNode& node, std::string_view key, std::map<std::string, std::string>& target) const {
    if (node.type != NodeType::table) {
        reject_type(node, key, R"(a table such as { name = "value" })");
    }
    for (const ConfigNode& item : node.children) {
        if (item.type == NodeType::table) {
            // To TOML, `linger.ms = 5` is a table within the table.
            std::map<std::string, std::string> inner;
            convert(item, key, inner);
            for (const auto& [name, value] : inner) {
                target[item.key + "." + name] = value;
            }
        } else if (item.type == NodeType::integer || item.type == NodeType::boolean) {
            target[item.key] = item.text;
        } else {
            convert(item, fmt::format("{}.{}", key, item.key), target[item.key]);
        }
    }
}

}  // namespace rowcast::cli

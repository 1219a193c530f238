#include "cli/config/document.hpp"

#include <toml++/toml.h>
#include <boost/locale/encoding_utf.hpp>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace rowcast::cli {
namespace {

constexpr std::size_t largest_document = 1 << 20;
/// toml++ limits how deep lists nest, but recurses without limit into a key such as `a.b.c`.
constexpr int most_dots = 20'000;
constexpr int deepest_setting = 100;

std::string read_as_utf8(const std::string& path) {
    std::error_code ignored;
    std::ifstream file{path, std::ios::binary};
    const int cause = std::filesystem::is_directory(path, ignored) ? EISDIR : errno;
    if (!file || cause == EISDIR) {
        fail(ErrorKind::input, "Cannot read the configuration file {}: {}.", cite(path),
             std::generic_category().message(cause));
    }
    std::string bytes(largest_document + 1, '\0');
    bytes.resize(static_cast<std::size_t>(file.read(bytes.data(), std::ssize(bytes)).gcount()));
    if (bytes.size() > largest_document || std::ranges::count(bytes, '.') > most_dots) {
        fail(ErrorKind::input, "{} is too large. A configuration may have 1 MiB, with {} dots. Is it the right file?",
             cite(path), most_dots);
    }
    // Windows PowerShell's `>` writes UTF-16.
    const bool big_endian = bytes.starts_with("\xFE\xFF");
    if (!big_endian && !bytes.starts_with("\xFF\xFE")) {
        return bytes;
    }
    std::u16string units;
    for (std::size_t index = 0; index + 1 < bytes.size(); index += 2) {
        const auto first = static_cast<unsigned char>(bytes[index]);
        const auto second = static_cast<unsigned char>(bytes[index + 1]);
        units += static_cast<char16_t>(big_endian ? (first << 8U) | second : (second << 8U) | first);
    }
    return boost::locale::conv::utf_to_utf<char>(units);
}

ConfigNode convert(const toml::node& from, const std::string& path, int depth) {
    using Type = ConfigNode::Type;
    ConfigNode node{.line = std::max(1, static_cast<int>(from.source().begin.line))};
    if (depth > deepest_setting) {
        fail(ErrorKind::input, "{}:{}: A setting is nested more than {} deep.", path, node.line, deepest_setting);
    }
    const auto inner = [&](const toml::node& child) { return convert(child, path, depth + 1); };
    const auto scalar = [&](Type type, std::string text) {
        node.type = type;
        node.text = std::move(text);
    };
    if (const auto* table = from.as_table()) {
        for (const auto& [key, value] : *table) {
            node.children.push_back(inner(value));
            node.children.back().key = key.str();
        }
        std::ranges::stable_sort(node.children, {}, &ConfigNode::line);
    } else if (const auto* list = from.as_array()) {
        node.type = Type::list;
        std::transform(list->begin(), list->end(), std::back_inserter(node.children), inner);
    } else if (const auto* text = from.as_string()) {
        scalar(Type::text, text->get());
    } else if (const auto* integer = from.as_integer()) {
        scalar(Type::integer, fmt::format("{}", integer->get()));
    } else if (const auto* fraction = from.as_floating_point()) {
        scalar(Type::fraction, fmt::format("{}", fraction->get()));
    } else if (const auto* boolean = from.as_boolean()) {
        scalar(Type::boolean, fmt::format("{}", boolean->get()));
    } else {
        node.type = Type::moment;
    }
    return node;
}

}  // namespace

ConfigNode read_document(const std::string& path) {
    const std::string text = read_as_utf8(path);
    if (!is_utf8(text)) {
        const auto mended = mend_utf8(text);
        const auto bad = std::ranges::mismatch(text, mended).in1;
        fail(ErrorKind::input, "{}:{}: This is not UTF-8. Save the file in that encoding.", path,
             std::count(text.begin(), bad, '\n') + 1);
    }
    try {
        return convert(toml::parse(text), path, 0);
    } catch (const toml::parse_error& error) {
        // What it "saw" may be part of a secret that lacks its quotes.
        const std::string_view description = error.description();
        const std::string_view cause = description.substr(0, description.find(", saw "));
        const bool is_escape = cause.find("escape") != std::string_view::npos;
        fail(ErrorKind::input, "{}:{}: This is not TOML, at column {}. {}.{}", path, error.source().begin.line,
             error.source().begin.column, cause,
             is_escape ? " Put a text with backslashes between 'single quotes'."
                       : " Texts need \"straight quotes\", a switch is true or false, and each setting is `key = "
                         "value` on its own line.");
    }
}

}  // namespace rowcast::cli

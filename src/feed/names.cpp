#include <algorithm>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "feed/model.hpp"

namespace rowcast {
namespace {

/// Leaves room for the suffixes within PostgreSQL's 63 bytes.
constexpr std::size_t longest_stem = 40;

bool is_plain(char byte) {
    return (byte >= 'a' && byte <= 'z') || is_digit(byte) || byte == '_' || byte == '-' || byte == '.';
}

}  // namespace

Feed::Feed(std::string name) : name_(std::move(name)), stem_(name_) {
    if (stem_.size() > longest_stem || !std::ranges::all_of(stem_, is_plain)) {
        const std::string suffix = "~" + digest(name_);
        stem_ = lower(name_);
        std::erase_if(stem_, [](char byte) { return !is_plain(byte); });
        stem_ = stem_.substr(0, longest_stem - suffix.size()) + suffix;
    }
}

Feed Feed::named(std::string_view name) {
    Feed feed{lower(trim(name))};
    if (feed.name().empty() || feed.is_default() || feed.stem() != feed.name()) {
        fail(ErrorKind::input, "{} cannot be a feed's name. Use 1 to {} letters, digits, '_' and '-'.", cite(name),
             longest_stem);
    }
    return feed;
}

std::string reader_name(std::string_view name) {
    constexpr std::size_t longest = 100;
    std::string folded = lower(trim(name));
    if (folded.empty() || folded.size() > longest || folded.starts_with('-') ||
        !std::ranges::all_of(folded, is_plain)) {
        fail(ErrorKind::input, "{} cannot be a reader's name. Use 1 to {} letters, digits, '_', '-' and '.'.",
             cite(name), longest);
    }
    return folded;
}

std::string schema_name(std::string_view name) {
    // With a feed's stem, the schema must fit into the name of a notification channel.
    constexpr std::size_t longest = 22;
    std::string folded = lower(trim(name));
    if (folded.empty() || folded.size() > longest ||
        folded.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
        fail(ErrorKind::input, "The schema's name must be 1 to {} letters, digits and '_'.", longest);
    }
    return folded;
}

std::string hub_name(std::string_view name) {
    constexpr std::size_t longest = 32;
    std::string folded = lower(trim(name));
    if (folded.empty() || folded.size() > longest || contains(folded, '.') || !std::ranges::all_of(folded, is_plain)) {
        fail(ErrorKind::input, "{} cannot be a hub's name. Use 1 to {} letters, digits, '_' and '-'.", cite(name),
             longest);
    }
    return folded;
}

std::string channel_name(std::string_view name) {
    std::string folded = lower(trim(name));
    if (folded.size() > 63 || !std::ranges::all_of(folded, is_plain)) {
        fail(ErrorKind::input, "{} cannot be a channel's name. Use up to 63 letters, digits, '_', '-' and '.'.",
             cite(folded));
    }
    return folded;
}

}  // namespace rowcast

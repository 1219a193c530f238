#include "feed/model.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace rowcast {
namespace {

/// Leaves room for the suffixes within PostgreSQL's 63 bytes.
constexpr std::size_t longest_stem = 40;

/// In the order of Op.
constexpr std::string_view op_letters = "iudtsmg";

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

FeedPlan declared_feed(std::string_view name, FeedOptions options) {
    using namespace std::chrono_literals;
    if (options.retention.value_or(0ms) < 0ms || options.retention.value_or(0ms) > 24h * 36500) {
        fail(ErrorKind::input, "A feed's retention must be from 0 to 100 years.");
    }
    if (options.poll_interval.value_or(1ms) < 1ms || options.poll_interval.value_or(1ms) > 24h) {
        fail(ErrorKind::input, "A feed's poll interval must be from 1 ms to a day.");
    }
    if (options.channel) {
        options.channel = lower(trim(*options.channel));
        if (options.channel->size() > 63 || !std::ranges::all_of(*options.channel, is_plain)) {
            fail(ErrorKind::input, "{} cannot be a channel's name. Use up to 63 letters, digits, '_', '-' and '.'.",
                 cite(*options.channel));
        }
    }
    return {.feed = Feed::named(name), .declared = true, .options = std::move(options)};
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

std::vector<FeedPlan> hub_feeds(std::string_view hub, const BackplaneOptions& options) {
    constexpr int most_shards = 32;
    const int shards = options.shards.value_or(1);
    if (shards < 1 || shards > most_shards) {
        fail(ErrorKind::input, "A hub can have 1 to {} shards.", most_shards);
    }
    const std::string first = options.feed.empty() ? "hub_" + hub_name(hub) : std::string{trim(options.feed)};
    std::vector<FeedPlan> plans;
    for (int shard = 1; shard <= shards; ++shard) {
        plans.push_back(declared_feed(shard == 1 ? first : fmt::format("{}-{}", first, shard), options.feed_options));
        plans.back().hub = hub_name(hub);
    }
    plans.front().shards = shards;
    return plans;
}

std::uint32_t Entry::mark() const {
    return index == 0 ? 0 : static_cast<std::uint32_t>(boost::hash_value(std::pair{source, after}));
}

void Entry::set_op(std::string_view letter) {
    const auto number = letter.size() == 1 ? op_letters.find(letter) : std::string_view::npos;
    if (number == std::string_view::npos) {
        op = Op::gap;
        source = {};
        after = "an entry of the feed is missing or malformed";
    } else {
        op = static_cast<Op>(number);
    }
}

char op_letter(Op op) {
    return op_letters[static_cast<std::size_t>(op)];
}

const Column* Table::column(std::string_view column_name) const {
    const auto found = std::ranges::find(columns, column_name, &Column::name);
    return found == columns.end() ? nullptr : &*found;
}

Capture::Capture(Table captured, const ColumnSet& wanted) : table(std::move(captured)), all_columns(!wanted) {
    for (const Column& column : table.columns) {
        if (!wanted || contains(*wanted, column.name) || contains(table.key, column.name)) {
            columns.push_back(column);
        }
    }
}

}  // namespace rowcast

#include "base/errors.hpp"
#include "base/text.hpp"
#include "feed/model.hpp"

namespace rowcast {

FeedPlan declared_feed(std::string_view name, FeedOptions options) {
    using namespace std::chrono_literals;
    if (options.retention.value_or(0ms) < 0ms || options.retention.value_or(0ms) > 24h * 36500) {
        fail(ErrorKind::input, "A feed's retention must be from 0 to 100 years.");
    }
    if (options.poll_interval.value_or(1ms) < 1ms || options.poll_interval.value_or(1ms) > 24h) {
        fail(ErrorKind::input, "A feed's poll interval must be from 1 ms to a day.");
    }
    if (options.channel) {
        options.channel = channel_name(*options.channel);
    }
    return {.feed = Feed::named(name), .declared = true, .options = std::move(options)};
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

}  // namespace rowcast

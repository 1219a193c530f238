#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace rowcast {

/// Kept in the database, so that writers and readers cannot disagree. One that is not set stays as it is there.
struct FeedOptions {
    /// How long an entry stays after every reader has finished it: at first a day, or a minute for a hub.
    std::optional<std::chrono::milliseconds> retention{};
    /// PostgreSQL: the notification channel, which feeds may share. Empty for the feed's own.
    std::optional<std::string> channel{};
    /// The longest pause between two looks at the idle feed, in place of a Database's `wait` and `poll_interval`.
    std::optional<std::chrono::milliseconds> poll_interval{};

    bool operator==(const FeedOptions&) const = default;
};

/// Where a hub's messages travel. What is not set is taken from the database, if the hub is known there.
struct BackplaneOptions {
    /// The name of the hub's feed; at first `hub_NAME`.
    std::string feed{};
    /// How many feeds share the hub's messages; at first 1.
    std::optional<int> shards{};
    FeedOptions feed_options{};
};

}  // namespace rowcast

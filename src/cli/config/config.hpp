#pragma once

#include <string>
#include <vector>

#include "cli/config/section.hpp"
#include "rowcast/feed_options.hpp"
#include "rowcast/relay.hpp"

namespace rowcast::cli {

enum class LogFormat : std::uint8_t { text, json };

/// Each `place` is the "FILE:LINE" for errors that are found later.
struct FeedConfig {
    std::string place;
    std::string name{};
    FeedOptions options{};
};

struct RelayConfig {
    std::string place;
    RelayOptions options{};
};

/// The file of docs/configuration.md.
struct Config {
    std::string database_place;
    std::string database;
    DatabaseOptions database_options;
    LogFormat log_format = LogFormat::text;
    LogLevel log_level = LogLevel::info;
    std::vector<FeedConfig> feeds;
    std::vector<RelayConfig> relays;
};

/// Throws Error. What only the library can judge is checked when the services are made.
Config read_config(const std::string& path, Unset unset = Unset::refuse);

void read_feed_options(Section& section, FeedOptions& options);
RelayConfig read_relay(Section& section);

/// Runs `work`, and puts `place` before the text of any Error that it throws.
template <class Work>
auto at_place(std::string_view place, Work work) {
    try {
        return work();
    } catch (const Error& error) {
        throw Error{error.kind(), std::string{place} + ": " + error.what()};
    }
}

}  // namespace rowcast::cli

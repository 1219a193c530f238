#include "cli/commands.hpp"
#include "cli/config/config.hpp"
#include "cli/console.hpp"
#include "feed/runtime.hpp"
#include "watch/choice.hpp"

namespace rowcast::cli {
namespace {

/// What a configuration needs installed. Each part has the grants and the direction of `common`.
std::vector<DdlOptions> parts_for(const Database& db, const Config& config, const DdlOptions& common) {
    std::vector<DdlOptions> parts;
    const auto add_part = [&](const std::string& feed) -> DdlOptions& {
        return parts.emplace_back(DdlOptions{.feed = feed, .grants = common.grants, .drop = common.drop});
    };
    for (const FeedConfig& feed : config.feeds) {
        add_part(feed.name).feed_options = feed.options;
    }
    for (const auto& [place, relay] : config.relays) {
        if (relay.tables.empty() && !Feed{relay.feed}.is_default()) {
            add_part(relay.feed);
        }
        for (const std::string& name : relay.tables) {
            const Choice choice = at_place(place, [&, &watch = relay.watch] {
                return Choice{db.runtime().pool().with([&](Session& session) { return require_table(session, name); }),
                              watch,
                              {}};
            });
            DdlOptions& part = add_part(relay.feed);
            part.tables = {name};
            part.columns = choice.needs().value_or(std::vector<std::string>{});
            part.bypass_row_security = relay.watch.bypass_row_security;
        }
    }
    return parts;
}

}  // namespace

int ddl(const std::string& address, DatabaseOptions database, const DdlOptions& options,
        const std::string& config_file) {
    if (config_file.empty()) {
        print(rowcast::ddl(Database{address, database}, options));
        return 0;
    }
    // Whoever writes a migration need not have the sinks' secrets.
    const Config config = read_config(config_file, Unset::keep);
    if (database.schema == DatabaseOptions{}.schema) {
        database.schema = config.database_options.schema;
    }
    database.allow_triggers = database.allow_triggers || config.database_options.allow_triggers;
    const Database db{address, database};
    auto parts = parts_for(db, config, options);
    if (!options.tables.empty() || !options.feed.empty() || !options.hub.empty()) {
        parts.push_back(options);
    }
    print(rowcast::ddl(db, parts));
    return 0;
}

}  // namespace rowcast::cli

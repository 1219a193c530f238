#include "feed/declaration.hpp"

#include "base/errors.hpp"

namespace rowcast {
namespace {

void check_role(const FeedPlan& plan, const FeedRecord& record) {
    if (plan.hub.empty() && !record.hub.empty()) {
        fail(ErrorKind::input, "Feed {} carries the messages of hub '{}'. Choose another name.", plan.feed.name(),
             record.hub);
    }
    if (plan.hub != record.hub) {
        fail(ErrorKind::input, "Feed {} exists, and does not belong to hub '{}'. Give the hub another feed.",
             plan.feed.name(), plan.hub);
    }
    if (plan.shards != record.shards) {
        fail(ErrorKind::input,
             "Hub '{0}' has {1} shards in the database, and not {2}. Leave the count out; or stop its servers, and "
             "apply the script from `rowcast ddl DB --hub {0} --drop`.",
             plan.hub, record.shards, plan.shards);
    }
}

const FeedRecord* first_feed_of(std::string_view hub, const Catalog& catalog) {
    for (const auto& [name, record] : catalog) {
        if (record.hub == hub && record.shards > 0) {
            return &record;
        }
    }
    return nullptr;
}

}  // namespace

bool is_declared_as(const FeedPlan& plan, const std::optional<FeedRecord>& record, bool may_install) {
    if (!record) {
        return false;
    }
    check_role(plan, *record);
    const auto agrees = [&](auto option) {
        return !(plan.options.*option) || plan.options.*option == record->options.*option;
    };
    const bool all_agree =
        agrees(&FeedOptions::retention) && agrees(&FeedOptions::channel) && agrees(&FeedOptions::poll_interval);
    if (!all_agree && (record->pinned || !may_install)) {
        fail(ErrorKind::input,
             "Feed {} was installed with another retention, channel or poll interval. Leave those out, or apply a new "
             "script from `rowcast ddl`.",
             plan.feed.name());
    }
    return all_agree && (record->declared || record->pinned);
}

void check_declarable(const FeedPlan& plan, const Catalog& catalog) {
    if (const auto record = catalog.find(plan.feed.name()); record != catalog.end()) {
        check_role(plan, record->second);
    } else if (const FeedRecord* first = plan.shards > 0 ? first_feed_of(plan.hub, catalog) : nullptr) {
        fail(ErrorKind::input, "Hub '{}' has feed {} in the database, and not {}. Leave the feed's name out.", plan.hub,
             first->feed.name(), plan.feed.name());
    }
}

BackplaneOptions as_installed(std::string_view hub, BackplaneOptions options, const Catalog& catalog) {
    if (const FeedRecord* first = first_feed_of(hub_name(hub), catalog)) {
        options.feed = options.feed.empty() ? first->feed.name() : options.feed;
        options.shards = options.shards.value_or(first->shards);
    }
    return options;
}

}  // namespace rowcast

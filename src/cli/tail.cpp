#include "cli/follow.hpp"

namespace rowcast::cli {

int tail(const Database& db, const FollowArguments& arguments, std::optional<std::int64_t> after, bool create) {
    if (create) {
        db.runtime().installer(arguments.options.start_timeout).declare(declared_feed(arguments.options.feed));
    }
    const WatchRequest request{.options = arguments.options, .after = after};
    const WatchPlan plan{db.runtime(), request};
    return follow(db, {request}, arguments, "reading feed " + plan.reader.feed.name());
}

}  // namespace rowcast::cli

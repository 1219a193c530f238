#include "feed/committer.hpp"
#include "feed/message.hpp"
#include "feed/runtime.hpp"
#include "rowcast/publish.hpp"

namespace rowcast {

void declare_feed(const Database& db, std::string_view name, const FeedOptions& options) {
    db.runtime().installer(1min).declare(declared_feed(name, options));
}

Publisher::Publisher(Database db, std::string_view feed, SendBuffer buffer)
    : db_(std::move(db)),
      committer_(std::make_unique<Committer>(db_.runtime().engine(), db_.runtime().pool(),
                                             Committer::Setup{Feed::named(feed), buffer})) {}

Publisher::~Publisher() = default;

Pending<> Publisher::append(detail::Publication publication) {
    return committer_->append(to_message(std::move(publication)));
}

}  // namespace rowcast

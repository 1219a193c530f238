#pragma once

#include "cli/serve/service.hpp"
#include "rowcast/publish.hpp"

namespace rowcast::cli {

/// Declares a `[[feed]]`, before the relays that read it start.
class FeedService final : public Service {
public:
    FeedService(const ServiceContext& context, FeedConfig config) : db_(context.db), config_(std::move(config)) {}

    [[nodiscard]] std::string name() const override { return "feed " + config_.name; }

    void prepare() override { declare_feed(db_, config_.name, config_.options); }

private:
    const Database db_;
    const FeedConfig config_;
};

}  // namespace rowcast::cli

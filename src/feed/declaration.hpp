#pragma once

#include "feed/catalog.hpp"

/// Compares a feed that somebody declares with what the catalog has.
namespace rowcast {

/// Whether the record is all that the plan asks for. Throws Error if it differs in a way that may not be changed.
bool is_declared_as(const FeedPlan& plan, const std::optional<FeedRecord>& record, bool may_install);

/// Throws Error if the plan's feed or hub exists in another role.
void check_declarable(const FeedPlan& plan, const Catalog& catalog);

/// The options, with what they leave open filled in from the hub's record if it has one.
BackplaneOptions as_installed(std::string_view hub, BackplaneOptions options, const Catalog& catalog);

}  // namespace rowcast

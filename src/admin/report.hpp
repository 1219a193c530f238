#pragma once

#include <span>
#include <string>

#include "rowcast/admin.hpp"

namespace rowcast {

/// A JSON array, for `status --json` and the console.
std::string feeds_as_json(std::span<const FeedStatus> feeds);

}  // namespace rowcast

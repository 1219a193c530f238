#pragma once

#include "feed/model.hpp"
#include "rowcast/publish.hpp"

namespace rowcast {

inline constexpr std::size_t largest_message = 16 << 20;

/// Throws Error for a message that some engine could not store, so that it fails alone and not with its batch.
Message to_message(detail::Publication publication);

}  // namespace rowcast

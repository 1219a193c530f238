#pragma once

#include "feed/runtime.hpp"

/// Changes to the record of a named reader that nobody works under.
namespace rowcast {

enum class Adoption : std::uint8_t { done, still_in_use, no_such_name };

/// Gives the cursor and dead letters of `former` to `name`, unless that has a record already.
Adoption adopt_name(Runtime& runtime, const Feed& feed, const std::string& former, const std::string& name);

/// Moves the reader's cursor back. Throws Error if the position is not kept or not behind it, or if it is in use.
void rewind_name(Runtime& runtime, const Feed& feed, const std::string& name, std::int64_t position);

}  // namespace rowcast

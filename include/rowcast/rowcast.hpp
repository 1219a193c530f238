#pragma once

#include "rowcast/admin.hpp"     // IWYU pragma: export
#include "rowcast/database.hpp"  // IWYU pragma: export
#include "rowcast/publish.hpp"   // IWYU pragma: export
#include "rowcast/relay.hpp"     // IWYU pragma: export
#include "rowcast/watch.hpp"     // IWYU pragma: export

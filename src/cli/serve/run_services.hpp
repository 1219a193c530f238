#pragma once

#include "cli/serve/service.hpp"
#include "cli/supervisor.hpp"

namespace rowcast::cli {

/// Starts the services, waiting for a database that is not up yet, and logs "ready". When the supervisor finds a
/// reason to end, drains them and returns the exit status.
int run_services(const Services& services, Supervisor& supervisor, ServerLog& log);

}  // namespace rowcast::cli

#include "cli/serve/relay_service.hpp"

#include <fmt/core.h>

namespace rowcast::cli {

RelayService::RelayService(const ServiceContext& context, const RelayConfig& config)
    : name_("relay " + config.options.name), relay_(at_place(config.place + ": " + name_, [&] {
          return Relay{context.db, with_logging(config.options, context)};
      })) {}

RelayOptions RelayService::with_logging(RelayOptions options, const ServiceContext& context) {
    ServerLog& log = context.log;
    options.watch.on_status = [this, &log, fail = context.fail](Status state) {
        // A start that fails is logged, and perhaps tried again, by its caller.
        const bool had_started = last_state_.exchange(state) != Status::starting;
        if (state == Status::failed && had_started) {
            log.error(name_, "failed");
            fail();
        } else if (state == Status::standby) {
            log.write(LogLevel::info, name_, "standby: another process works under this name");
        } else if (state != Status::starting && state != Status::failed) {
            log.write(LogLevel::info, name_, to_string(state));
        }
    };
    options.watch.on_error = [this, &log](const Error& error) { log.write(LogLevel::warning, name_, error.what()); };
    options.watch.on_snapshot = [this, &log](const SnapshotProgress& progress) {
        log.write(
            progress.done ? LogLevel::info : LogLevel::debug, name_,
            fmt::format("snapshot of {}: {} rows{}", progress.table, progress.rows, progress.done ? "" : " so far"));
    };
    return options;
}

}  // namespace rowcast::cli

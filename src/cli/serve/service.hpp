#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/serve/exporter.hpp"
#include "cli/serve/server_log.hpp"

namespace rowcast::cli {

/// One part of what `serve` runs. Making one checks its options, and touches nothing. Thread-safe.
class Service {
public:
    virtual ~Service() = default;

    /// For the log: "relay orders".
    [[nodiscard]] virtual std::string name() const = 0;

    /// The three steps of a start. All services finish one before any begins the next. A step that throws a retryable
    /// Error is tried again; any other ends the process. `check` changes nothing, `prepare` makes what other services
    /// rely on, and `start` returns once the service works or `stop` is requested.
    virtual void check() {}
    virtual void prepare() {}
    virtual void start(const std::stop_token& /*stop*/) {}

    /// Begins to drain, and returns at once. Called whether or not the service has started.
    virtual void request_stop() {}
    /// Returns when it has drained.
    virtual void wait() {}
};

using Services = std::vector<std::shared_ptr<Service>>;

/// What every service is given.
struct ServiceContext {
    Database db;
    ServerLog& log;
    /// Ends the process with status 1, for a service that cannot go on.
    std::function<void()> fail;
    /// Null if there are no metrics.
    Exporter* exporter = nullptr;
};

}  // namespace rowcast::cli

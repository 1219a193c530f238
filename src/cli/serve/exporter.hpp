#pragma once

#include <memory>
#include <string>

#include "rowcast/database.hpp"

namespace rowcast::cli {

/// The process's OpenTelemetry providers, which export as the `OTEL_*` variables say. Destroying it sends what is left.
class Exporter {
public:
    virtual ~Exporter() = default;

    /// The metrics in Prometheus's text format. Thread-safe.
    [[nodiscard]] virtual std::string scrape() = 0;
};

/// Throws Error for a variable with a wrong value. Nothing is measured unless it is exported or `is_scraped`.
/// Null if OTEL_SDK_DISABLED says so.
std::unique_ptr<Exporter> start_exporter(bool is_scraped, const Logger& logger);

}  // namespace rowcast::cli

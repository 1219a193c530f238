#pragma once

#include <opentelemetry/sdk/metrics/metric_reader.h>

#include <mutex>
#include <string>

namespace rowcast::cli {

/// Reads a meter provider's instruments when Prometheus asks. Thread-safe.
class PrometheusReader final : public opentelemetry::sdk::metrics::MetricReader {
public:
    std::string scrape();

    [[nodiscard]] opentelemetry::sdk::metrics::AggregationTemporality GetAggregationTemporality(
        opentelemetry::sdk::metrics::InstrumentType /*type*/) const noexcept override {
        return opentelemetry::sdk::metrics::AggregationTemporality::kCumulative;
    }

private:
    bool OnForceFlush(std::chrono::microseconds /*timeout*/) noexcept override { return true; }
    bool OnShutDown(std::chrono::microseconds /*timeout*/) noexcept override { return true; }

    std::mutex mutex_;
};

}  // namespace rowcast::cli

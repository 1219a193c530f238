#include "cli/export/prometheus.hpp"

#include <opentelemetry/sdk/metrics/export/metric_producer.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>

namespace rowcast::cli {
namespace {

namespace nostd = opentelemetry::nostd;
namespace sdk = opentelemetry::sdk::metrics;

std::string with_underscores(std::string name) {
    std::ranges::replace(name, '.', '_');
    return name;
}

double as_double(const sdk::ValueType& value) {
    return nostd::visit([](auto number) { return static_cast<double>(number); }, value);
}

prometheus::ClientMetric::Histogram convert(const sdk::HistogramPointData& point, double scale) {
    prometheus::ClientMetric::Histogram histogram{point.count_, as_double(point.sum_) / scale, {}};
    std::uint64_t count = 0;
    for (std::size_t index = 0; index < point.counts_.size(); ++index) {
        const double bound =
            index < point.boundaries_.size() ? point.boundaries_[index] : std::numeric_limits<double>::infinity();
        histogram.bucket.push_back({count += point.counts_[index], bound / scale});
    }
    return histogram;
}

/// The names follow OpenTelemetry's rules for Prometheus. rowcast's own times become seconds, as Prometheus wants.
prometheus::MetricFamily convert(const sdk::MetricData& data) {
    const sdk::InstrumentDescriptor& instrument = data.instrument_descriptor;
    const bool to_seconds = instrument.unit_ == "ms" && instrument.name_.starts_with("rowcast.");
    prometheus::MetricFamily family{
        with_underscores(instrument.name_), instrument.description_, prometheus::MetricType::Gauge, {}};
    if (instrument.unit_ == "ms" || instrument.unit_ == "s") {
        family.name += instrument.unit_ == "s" || to_seconds ? "_seconds" : "_milliseconds";
    }
    if (instrument.type_ == sdk::InstrumentType::kCounter) {
        family.type = prometheus::MetricType::Counter;
        family.name += family.name.ends_with("_total") ? "" : "_total";
    }
    for (const auto& [attributes, point] : data.point_data_attr_) {
        prometheus::ClientMetric& metric = family.metric.emplace_back();
        for (const auto& [name, value] : attributes) {
            metric.label.push_back({with_underscores(name), nostd::get<std::string>(value)});
        }
        if (const auto* sum = nostd::get_if<sdk::SumPointData>(&point)) {
            metric.counter.value = as_double(sum->value_);
        } else if (const auto* last = nostd::get_if<sdk::LastValuePointData>(&point)) {
            metric.gauge.value = as_double(last->value_);
        } else if (const auto* histogram = nostd::get_if<sdk::HistogramPointData>(&point)) {
            family.type = prometheus::MetricType::Histogram;
            metric.histogram = convert(*histogram, to_seconds ? 1000 : 1);
        }
    }
    return family;
}

}  // namespace

std::string PrometheusReader::scrape() {
    std::vector<prometheus::MetricFamily> families;
    const std::lock_guard lock{mutex_};
    Collect([&](sdk::ResourceMetrics& all) {
        for (const sdk::ScopeMetrics& scope : all.scope_metric_data_) {
            for (const sdk::MetricData& data : scope.metric_data_) {
                families.push_back(convert(data));
            }
        }
        return true;
    });
    return prometheus::TextSerializer{}.Serialize(families);
}

}  // namespace rowcast::cli

#include <opentelemetry/exporters/otlp/otlp_http_exporter_factory.h>
#include <opentelemetry/exporters/otlp/otlp_http_metric_exporter_factory.h>
#include <opentelemetry/metrics/provider.h>
#include <opentelemetry/sdk/common/global_log_handler.h>
#include <opentelemetry/sdk/metrics/export/periodic_exporting_metric_reader_factory.h>
#include <opentelemetry/sdk/metrics/meter_provider.h>
#include <opentelemetry/sdk/trace/batch_span_processor_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_options.h>
#include <opentelemetry/sdk/trace/samplers/trace_id_ratio_factory.h>
#include <opentelemetry/sdk/trace/tracer_provider_factory.h>
#include <opentelemetry/trace/provider.h>

#include <cmath>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/export/prometheus.hpp"
#include "cli/serve/exporter.hpp"

namespace rowcast::cli {
namespace {

namespace otel = opentelemetry;
namespace otlp = opentelemetry::exporter::otlp;

/// The SDK reads the variables of the exporters and the resource by itself, and none of these.
std::string variable(const std::string& name) {
    const char* value = std::getenv(("OTEL_" + name).c_str());
    return lower(trim(value == nullptr ? "" : value));
}

double number_variable(const std::string& name, double usual, double lowest, double highest) {
    const auto number = variable(name).empty() ? usual : parse_number<double>(variable(name));
    if (!number || !std::isfinite(*number) || *number < lowest || *number > highest) {
        fail(ErrorKind::input, "OTEL_{} must be a number from {} to {}.", name, lowest, highest);
    }
    return *number;
}

Milliseconds time_variable(const std::string& name, double usual) {
    return Milliseconds{static_cast<std::int64_t>(number_variable(name, usual, 10, 86'400'000))};
}

/// How a signal, TRACES or METRICS, is exported; nothing if it is not. With no variable set, nothing leaves the
/// process.
std::optional<otlp::HttpRequestContentType> export_format(const std::string& signal) {
    const std::string exporter = variable(signal + "_EXPORTER");
    const auto setting = [&](const std::string& name) {
        const std::string own = variable("EXPORTER_OTLP_" + signal + "_" + name);
        return own.empty() ? variable("EXPORTER_OTLP_" + name) : own;
    };
    if (!exporter.empty() && exporter != "otlp" && exporter != "none") {
        fail(ErrorKind::input, "OTEL_{}_EXPORTER must be otlp or none.", signal);
    }
    if (exporter == "none" || (exporter.empty() && setting("ENDPOINT").empty())) {
        return std::nullopt;
    }
    const std::string protocol = setting("PROTOCOL");
    if (!protocol.empty() && protocol != "http/protobuf" && protocol != "http/json") {
        fail(ErrorKind::input,
             "OTLP is exported over HTTP. Set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json, and the "
             "endpoint to the collector's HTTP port, usually 4318.");
    }
    return protocol == "http/json" ? otlp::HttpRequestContentType::kJson : otlp::HttpRequestContentType::kBinary;
}

/// Every span of the program is a root, so a parent-based sampler is its inner one.
double sampled_share() {
    const std::string sampler = variable("TRACES_SAMPLER");
    if (sampler.ends_with("traceidratio")) {
        return number_variable("TRACES_SAMPLER_ARG", 1, 0, 1);
    }
    if (!sampler.empty() && !sampler.ends_with("always_on") && !sampler.ends_with("always_off")) {
        fail(ErrorKind::input,
             "OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_.");
    }
    return sampler.ends_with("always_off") ? 0 : 1;
}

/// The SDK's own messages may hold the endpoint's answer and headers, so only their occurrence is logged.
class ExportLog final : public otel::sdk::common::internal_log::LogHandler {
public:
    explicit ExportLog(Logger logger) : logger_(std::move(logger)) {}

    void Handle(otel::sdk::common::internal_log::LogLevel /*level*/, const char* /*file*/, int /*line*/,
                const char* /*message*/, const otel::sdk::common::AttributeMap& /*attributes*/) noexcept override {
        logger_(LogLevel::warning,
                "Some telemetry was not exported. Check OTEL_EXPORTER_OTLP_ENDPOINT, and that the collector runs.");
    }

private:
    Logger logger_;
};

class Providers final : public Exporter {
public:
    Providers(bool is_scraped, const Logger& logger) {
        const auto traces = export_format("TRACES");
        const auto metrics = export_format("METRICS");
        const bool is_named = !variable("SERVICE_NAME").empty() ||
                              variable("RESOURCE_ATTRIBUTES").find("service.name=") != std::string::npos;
        using otel::sdk::resource::ResourceAttributes;
        const auto resource = otel::sdk::resource::Resource::Create(
            is_named ? ResourceAttributes{} : ResourceAttributes{{"service.name", "rowcast"}});
        if (traces) {
            make_tracer(*traces, resource);
        }
        if (metrics || is_scraped) {
            make_meter(metrics, resource);
        }
        Logs::SetLogHandler(
            std::shared_ptr<otel::sdk::common::internal_log::LogHandler>{std::make_shared<ExportLog>(logger)});
        if (tracer_) {
            otel::trace::Provider::SetTracerProvider(std::shared_ptr<otel::trace::TracerProvider>{tracer_});
        }
        if (meter_) {
            otel::metrics::Provider::SetMeterProvider(std::shared_ptr<otel::metrics::MeterProvider>{meter_});
        }
    }

    Providers(const Providers&) = delete;
    Providers& operator=(const Providers&) = delete;

    ~Providers() override {
        if (tracer_) {
            tracer_->ForceFlush(2s);
            tracer_->Shutdown();
        }
        if (meter_) {
            meter_->ForceFlush(2s);
            meter_->Shutdown();
        }
        Logs::SetLogLevel(otel::sdk::common::internal_log::LogLevel::None);
    }

    std::string scrape() override { return prometheus_->scrape(); }

private:
    using Logs = otel::sdk::common::internal_log::GlobalLogHandler;

    void make_tracer(otlp::HttpRequestContentType format, const otel::sdk::resource::Resource& resource) {
        namespace trace = otel::sdk::trace;
        otlp::OtlpHttpExporterOptions options;
        options.content_type = format;
        trace::BatchSpanProcessorOptions batches;
        batches.schedule_delay_millis = time_variable("BSP_SCHEDULE_DELAY", 5000);
        tracer_ = trace::TracerProviderFactory::Create(
            trace::BatchSpanProcessorFactory::Create(otlp::OtlpHttpExporterFactory::Create(options), batches), resource,
            trace::TraceIdRatioBasedSamplerFactory::Create(sampled_share()));
    }

    void make_meter(std::optional<otlp::HttpRequestContentType> format, const otel::sdk::resource::Resource& resource) {
        namespace metrics = otel::sdk::metrics;
        meter_ = std::make_shared<metrics::MeterProvider>(std::make_unique<metrics::ViewRegistry>(), resource);
        meter_->AddMetricReader(prometheus_);
        if (format) {
            otlp::OtlpHttpMetricExporterOptions options;
            options.content_type = *format;
            const Milliseconds interval = time_variable("METRIC_EXPORT_INTERVAL", 60'000);
            const Milliseconds timeout = std::min(time_variable("METRIC_EXPORT_TIMEOUT", 30'000), interval - 1ms);
            meter_->AddMetricReader(metrics::PeriodicExportingMetricReaderFactory::Create(
                otlp::OtlpHttpMetricExporterFactory::Create(options), {interval, timeout}));
        }
    }

    std::shared_ptr<PrometheusReader> prometheus_ = std::make_shared<PrometheusReader>();
    std::shared_ptr<otel::sdk::trace::TracerProvider> tracer_;
    std::shared_ptr<otel::sdk::metrics::MeterProvider> meter_;
};

}  // namespace

std::unique_ptr<Exporter> start_exporter(bool is_scraped, const Logger& logger) {
    return variable("SDK_DISABLED") == "true" ? nullptr : std::make_unique<Providers>(is_scraped, logger);
}

}  // namespace rowcast::cli

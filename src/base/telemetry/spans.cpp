#include <opentelemetry/trace/provider.h>

#include <array>

#include "base/bytes.hpp"
#include "base/telemetry/naming.hpp"
#include "base/text.hpp"

namespace rowcast::telemetry {
namespace {

namespace trace = opentelemetry::trace;

/// In the order of Activity.
constexpr std::array span_names{"rowcast.install", "rowcast.start",   "rowcast.listen",
                                "rowcast.poll",    "rowcast.publish", "rowcast.deliver"};
constexpr std::array dotnet_span_names{"Install", "Start", "Listen", "Poll", "Publish", "Deliver"};

Attributes dotnet_attributes(const Span& span, const DotnetName& name) {
    const bool is_for_whole_hub = span.activity == Activity::install || span.activity == Activity::publish;
    Attributes attributes{{"signalr.hub", is_for_whole_hub ? name.hub : with_table(name)}};
    if (span.activity == Activity::start) {
        attributes["signalr.sql.mode"] = name.mode;
    } else if (span.activity == Activity::publish) {
        attributes["signalr.sql.message_type"] = span.message_type;
    }
    return attributes;
}

template <class Bytes>
std::string hex_of(const Bytes& bytes) {
    return to_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

void report(const Span& span) {
    const auto provider = trace::Provider::GetTracerProvider();
    if (dynamic_cast<trace::NoopTracerProvider*>(provider.get()) != nullptr) {
        return;
    }
    const auto dotnet = dotnet_name_of(span.labels.feed);
    // The .NET backplane has a span for each send, and none for a commit.
    if (span.activity == Activity::publish && (dotnet == nullptr) != span.message_type.empty()) {
        return;
    }
    const auto index = static_cast<std::size_t>(span.activity);
    trace::StartSpanOptions options;
    options.start_steady_time = span.start;
    options.start_system_time = std::chrono::system_clock::now() - (Clock::now() - span.start);
    const auto made =
        provider->GetTracer(dotnet ? dotnet_scope : own_scope)
            ->StartSpan(dotnet ? std::string{"SignalR.SqlServer."} + dotnet_span_names.at(index) : span_names.at(index),
                        dotnet ? dotnet_attributes(span, *dotnet) : attributes_of(span.labels), options);
    if (span.count >= 0 && (!dotnet || span.activity == Activity::publish)) {
        made->SetAttribute(dotnet ? "signalr.sql.message_size_bytes" : "rowcast.count", span.count);
    }
    if (!span.error.empty()) {
        made->SetStatus(trace::StatusCode::kError, mend_utf8(span.error));
    }
    made->End();
}

std::string current_traceparent() {
    const trace::SpanContext context = trace::Tracer::GetCurrentSpan()->GetContext();
    return context.IsValid() ? fmt::format("00-{}-{}-{:02x}", hex_of(context.trace_id().Id()),
                                           hex_of(context.span_id().Id()), context.trace_flags().flags())
                             : "";
}

}  // namespace rowcast::telemetry

#include "feed/message.hpp"

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/telemetry.hpp"
#include "base/text.hpp"

namespace rowcast {

Message to_message(detail::Publication publication) {
    Envelope& envelope = publication.envelope;
    for (const auto* text : {&envelope.key, &envelope.type}) {
        if (*text && (!is_utf8(**text) || contains(**text, '\0'))) {
            fail(ErrorKind::input, "A message's key and type must be UTF-8 text with no NUL. Encode bytes as hex.");
        }
    }
    Message message{std::move(publication.payload), std::move(envelope.key), std::move(envelope.type)};
    const auto is_trace = [](const auto& header) { return equal_ignoring_case(header.first, "traceparent"); };
    if (std::string parent = telemetry::current_traceparent();
        !parent.empty() && std::ranges::none_of(envelope.headers, is_trace)) {
        envelope.headers["traceparent"] = std::move(parent);
    }
    if (!envelope.headers.empty()) {
        json::Object headers;
        for (const auto& [name, value] : envelope.headers) {
            headers.text(name, value);
        }
        message.headers = headers.str();
    }
    if (message.size() > largest_message) {
        fail(ErrorKind::input, "A message may take {} MiB. Store the data elsewhere, and publish its address.",
             largest_message >> 20);
    }
    return message;
}

}  // namespace rowcast

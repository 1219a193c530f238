#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "relay/formats/formats.hpp"
#include "relay/headers.hpp"
#include "relay/sinks/patience.hpp"
#include "relay/sinks/sinks.hpp"
#include "wire/webhook_signature.hpp"

namespace rowcast {
namespace {

constexpr std::chrono::seconds longest_retry_after = 24h;
/// Common servers take no more, and some answer with a status that would not tell this from an outage.
constexpr std::size_t most_header_bytes = 8000;

/// An element of a batch. A CloudEvent says what it is by itself.
void append_element(std::string& out, const SinkRecord& record) {
    if (record.content_type == cloudevents_type) {
        out += record.body;
        return;
    }
    json::Object headers;
    for (const auto& [name, value] : record.headers) {
        headers.text(name, value);
    }
    json::Object element;
    element.text("id", record.id).raw("key", record.key ? json::quote(*record.key) : "null");
    out += element.raw("headers", headers.str()).raw("body", record.body).str();
}

void check_webhook_options(const SinkOptions& options) {
    if (options.batch.value_or(1) < 1) {
        fail(ErrorKind::input, "`batch` must be at least 1.");
    }
    for (const auto& [name, value] : options.headers) {
        const std::string folded = lower(name);
        if (!is_header_name(name) || folded.starts_with("content-") || folded.starts_with("webhook-") ||
            folded.starts_with("rowcast-") || folded == "transfer-encoding") {
            fail(ErrorKind::input, "A webhook cannot be given the header {}.", cite(name.substr(0, name.find(':'))));
        }
    }
    for (const std::int64_t status : options.refused_statuses.value_or(std::vector<std::int64_t>{})) {
        if (status < 400 || status > 599) {
            fail(ErrorKind::input, "`refused_statuses` takes statuses from 400 to 599, and not {}.", status);
        }
    }
}

class WebhookSink final : public Sink {
public:
    WebhookSink(const SinkAddress& address, const SinkOptions& options, std::shared_ptr<Compressor> batch_compressor)
        : url_(address.place),
          label_(address.label()),
          options_(options),
          batch_compressor_(std::move(batch_compressor)),
          signer_(options.secrets),
          client_({.timeout = options.timeout,
                   .max_body = 65536,
                   .ignore_body = true,
                   .user = address.user,
                   .password = address.password,
                   .ca_file = options.tls.ca_file,
                   .certificate_file = options.tls.certificate_file,
                   .key_file = options.tls.key_file,
                   .verify = options.tls.verify}) {}

    /// One request a call, so that the cursor moves with each.
    [[nodiscard]] std::size_t capacity() const override { return static_cast<std::size_t>(options_.batch.value_or(1)); }

    void send(std::span<SinkRecord> records, const std::stop_token& stop) override {
        if (const Duration wait = not_before_ - Clock::now(); wait > 0s) {
            pause(wait, stop);
        }
        options_.batch ? send_batch(records, stop) : send_one(records.front(), stop);
    }

private:
    void send_one(const SinkRecord& record, const std::stop_token& stop) {
        HttpHeaders headers;
        if (record.key) {
            headers.emplace_back(header::key, *record.key);
        }
        std::size_t size = record.key.value_or("").size();
        for (const auto& [name, value] : record.headers) {
            const auto is_this = [&name = name](const auto& own) { return equal_ignoring_case(own.first, name); };
            const std::string prefix{std::ranges::any_of(options_.headers, is_this) ? header::escape : ""};
            headers.emplace_back(prefix + std::string{name}, value);
            size += name.size() + value.size() + 4;
        }
        if (size > most_header_bytes) {
            throw Refused{fmt::format("its key and headers are longer than {} bytes", most_header_bytes)};
        }
        post(record.id, std::move(headers), record.body, stop);
    }

    void send_batch(std::span<const SinkRecord> records, const std::stop_token& stop) {
        std::string body = "[";
        for (const SinkRecord& record : records) {
            append_element(body, record);
            body += ',';
        }
        body.back() = ']';
        const bool of_cloudevents = records.front().content_type == cloudevents_type;
        HttpHeaders headers;
        headers.emplace_back(header::content_type,
                             of_cloudevents ? "application/cloudevents-batch+json" : "application/json");
        if (batch_compressor_) {
            const std::string plain = std::exchange(body, {});
            headers.emplace_back(header::content_encoding, batch_compressor_->compress(plain, body));
        }
        // Equal ids mean equal contents, although a batch may be cut differently after a restart.
        post(fmt::format("{}_{}_{}", records.front().id, records.back().id, records.size()), std::move(headers), body,
             stop);
    }

    void post(std::string_view id, HttpHeaders headers, std::string_view body, const std::stop_token& stop) {
        std::ranges::move(signer_.headers(id, body), std::back_inserter(headers));
        headers.insert(headers.end(), options_.headers.begin(), options_.headers.end());
        // The client has the time-out; this one only ends a request that would hold up a stop.
        Patience patience{options_.timeout + 1min, stop};
        HttpResponse response;
        try {
            response = client_.send({url_, std::move(headers), body, [&] { return patience.is_over(); }});
        } catch (const Error& error) {
            fail(ErrorKind::connection, "{}: {}", label_, error.what());
        }
        if (response.status < 200 || response.status > 299) {
            fail_on(response);
        }
    }

    [[noreturn]] void fail_on(const HttpResponse& response) {
        const int status = response.status;
        std::string reason = fmt::format("{} answered {}", label_, status);
        if (const auto wait = std::min(response.retry_after, longest_retry_after); wait > 0s) {
            not_before_ = Clock::now() + wait;
            reason += fmt::format(", and asked for a pause of {} s", wait.count());
        } else if (contains(options_.refused_statuses.value_or(std::vector<std::int64_t>{413, 422}), status)) {
            throw Refused{reason};
        } else if (status / 100 == 3) {
            reason += "; redirects are not followed, so give the relay the final URL";
        } else if (status == 400 || status == 401 || status == 403) {
            reason += "; check the secret and the credentials";
        }
        throw Error{ErrorKind::connection, reason};
    }

    const std::string url_;
    const std::string label_;
    const SinkOptions options_;
    const std::shared_ptr<Compressor> batch_compressor_;
    const WebhookSigner signer_;
    HttpClient client_;
    Instant not_before_;
};

}  // namespace

std::shared_ptr<Sink> make_webhook_sink(const SinkAddress& address, const SinkOptions& options,
                                        std::shared_ptr<Compressor> batch_compressor) {
    check_webhook_options(options);
    return std::make_shared<WebhookSink>(address, options, std::move(batch_compressor));
}

}  // namespace rowcast

#include <nats/nats.h>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "relay/headers.hpp"
#include "relay/sinks/pipelined_sink.hpp"
#include "relay/sinks/sinks.hpp"

namespace rowcast {
namespace {

template <class T>
using NatsOwned = std::unique_ptr<T, void (*)(T*)>;

/// The server drops a connection whose protocol line passes 4 kB.
constexpr std::size_t longest_subject = 2048;
/// JetStream's error code, which nats.c 3.4 has no name for.
constexpr int headers_too_long = 10097;

/// Publishes to JetStream by its protocol, a request for each message. The library's own asynchronous calls would
/// answer on another thread, which a failed wave cannot safely be taken away from.
class NatsSink final : public PipelinedSink {
public:
    NatsSink(const SinkAddress& address, const SinkOptions& options) : PipelinedSink(address, options, false) {
        const std::string subject = "." + sample_topic(address.topic) + ".";
        if (subject.find_first_of(" *>") != std::string::npos || subject.find("..") != std::string::npos ||
            printable(subject) != subject || subject.size() > longest_subject) {
            fail(ErrorKind::input, "A NATS subject is words joined by dots, with no blanks and no wildcards.");
        }
    }

private:
    void check(natsStatus status) const {
        if (status == NATS_OK) {
            return;
        }
        natsStatus last = NATS_OK;
        const char* detail = nats_GetLastError(&last);
        std::string_view reason = last == status && detail != nullptr ? detail : natsStatus_GetText(status);
        if (const auto place_end = reason.find("): "); reason.starts_with('(') && place_end != std::string_view::npos) {
            reason.remove_prefix(place_end + 3);
        }
        status == NATS_MAX_PAYLOAD ? refuse(reason) : outage(reason);
    }

    void set_security(natsOptions* settings) const {
        const SinkAddress& to = address();
        if (!to.user.empty() && !to.password.empty()) {
            check(natsOptions_SetUserInfo(settings, to.user.c_str(), to.password.c_str()));
        } else if (const std::string token = to.user + to.password; !token.empty()) {
            check(natsOptions_SetToken(settings, token.c_str()));
        }
        if (!options().credentials_file.empty()) {
            check(natsOptions_SetUserCredentialsFromFiles(settings, options().credentials_file.c_str(), nullptr));
        }
        const SinkTls& tls = options().tls;
        if (to.tls) {
            check(natsOptions_SetSecure(settings, true));
            check(natsOptions_SkipServerVerification(settings, !tls.verify));
        }
        if (!tls.ca_file.empty()) {
            check(natsOptions_LoadCATrustedCertificates(settings, tls.ca_file.c_str()));
        }
        if (!tls.key_file.empty()) {
            check(natsOptions_LoadCertificatesChain(settings, tls.certificate_file.c_str(), tls.key_file.c_str()));
        }
    }

    void connect() override {
        if (connection_ && natsConnection_Status(connection_.get()) == NATS_CONN_STATUS_CONNECTED) {
            return;
        }
        disconnect();
        natsOptions* settings = nullptr;
        check(natsOptions_Create(&settings));
        const NatsOwned<natsOptions> owned{settings, &natsOptions_Destroy};
        const SinkAddress::Host& host = address().hosts[attempts_++ % address().hosts.size()];
        check(natsOptions_SetURL(settings, ("nats://" + host.text()).c_str()));
        check(natsOptions_SetName(settings, "rowcast"));
        check(natsOptions_SetTimeout(settings, options().timeout.count()));
        check(natsOptions_SetWriteDeadline(settings, options().timeout.count()));
        // After reconnecting by itself it would go on with the messages behind those that were lost.
        check(natsOptions_SetAllowReconnect(settings, false));
        // The default one prints.
        check(natsOptions_SetErrorHandler(
            settings, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr));
        set_security(settings);
        natsConnection* connection = nullptr;
        check(natsConnection_Connect(&connection, settings));
        connection_.reset(connection);
        inbox_ = fmt::format("_INBOX.{}.", random_token());
        natsSubscription* answers = nullptr;
        check(natsConnection_SubscribeSync(&answers, connection, (inbox_ + "*").c_str()));
        answers_.reset(answers);
    }

    void disconnect() noexcept override {
        answers_.reset();
        connection_.reset();
    }

    void add_header(natsMsg* message, std::string_view name, std::string_view value) {
        const auto is_plain = [](char byte) { return byte >= ' ' && byte <= '~'; };
        name_ = name;
        std::ranges::all_of(value, is_plain) ? value_ = value : value_ = printable(value);
        check(natsMsgHeader_Add(message, name_.c_str(), value_.c_str()));
    }

    void post(SinkRecord& record, std::size_t place) override {
        if (record.topic.size() > longest_subject ||
            std::ssize(record.body) > natsConnection_GetMaxPayload(connection_.get())) {
            refuse("its body is larger than the server's max_payload, or its subject is too long");
        }
        name_ = record.topic;
        append_integer(value_ = inbox_, static_cast<std::int64_t>(place));
        natsMsg* message = nullptr;
        check(natsMsg_Create(&message, name_.c_str(), value_.c_str(), record.body.data(),
                             static_cast<int>(record.body.size())));
        const NatsOwned<natsMsg> owned{message, &natsMsg_Destroy};
        // With the relay's name, or a stream would take a second relay's copy of an entry for a duplicate.
        ((value_ = record.relay) += ':') += record.id;
        check(natsMsgHeader_Add(message, "Nats-Msg-Id", value_.c_str()));
        for (const auto& [name, value] : record.headers) {
            add_header(message, name, value);
        }
        if (record.key) {
            add_header(message, header::key, *record.key);
        }
        check(natsConnection_PublishMsg(connection_.get(), message));
    }

    /// Marks the record that this answers, or returns the server's error as JSON.
    std::string take(natsMsg* answer, std::span<SinkRecord> wave) {
        const auto place =
            parse_number<std::size_t>(std::string_view{natsMsg_GetSubject(answer)}.substr(inbox_.size()));
        const std::string_view body{natsMsg_GetData(answer), static_cast<std::size_t>(natsMsg_GetDataLength(answer))};
        if (!place || *place >= wave.size() || !json::split_object(body, fields_) ||
            (json::find(fields_, "error").empty() && json::find(fields_, "stream").empty())) {
            outage("something other than JetStream answers on the subject");
        }
        const std::string_view error = json::find(fields_, "error");
        wave[*place].delivered = error.empty();
        return std::string{error};
    }

    /// A missing right is not answered, but reported on the side.
    void check_silence(Patience& patience) const {
        const char* reason = nullptr;
        if (natsConnection_GetLastError(connection_.get(), &reason) != NATS_OK && reason != nullptr) {
            outage(reason);
        }
        if (patience.is_over()) {
            outage("no acknowledgement came in time; check that a stream takes the subject");
        }
    }

    void settle(std::span<SinkRecord> wave, Patience& patience) override {
        std::string error;
        for (std::size_t answered = 0; answered < wave.size();) {
            natsMsg* answer = nullptr;
            const natsStatus status = natsSubscription_NextMsg(&answer, answers_.get(), Patience::step.count());
            const NatsOwned<natsMsg> owned{answer, &natsMsg_Destroy};
            if (status == NATS_TIMEOUT) {
                check_silence(patience);
                continue;
            }
            ++answered;
            patience.renew();
            if (status != NATS_NO_RESPONDERS) {
                check(status);
                const std::string found = take(answer, wave);
                error = error.empty() ? found : error;
            }
        }
        if (json::split_object(error, fields_)) {
            const auto code = parse_number<int>(json::find(fields_, "err_code"));
            const std::string reason = json::unquote(json::find(fields_, "description"));
            code == JSStreamMessageExceedsMaximumErr || code == headers_too_long ? refuse(reason) : outage(reason);
        }
        if (const auto left = std::ranges::find(wave, false, &SinkRecord::delivered); left != wave.end()) {
            outage(fmt::format("no stream takes subject {}", cite(left->topic)));
        }
    }

    NatsOwned<natsConnection> connection_{nullptr, &natsConnection_Destroy};
    NatsOwned<natsSubscription> answers_{nullptr, &natsSubscription_Destroy};
    std::size_t attempts_ = 0;
    std::string inbox_;
    std::string name_, value_;
    std::vector<json::Field> fields_;
};

}  // namespace

std::shared_ptr<Sink> make_nats_sink(const SinkAddress& address, const SinkOptions& options) {
    return std::make_shared<NatsSink>(address, options);
}

}  // namespace rowcast

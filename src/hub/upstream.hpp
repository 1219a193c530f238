#pragma once

#include <string>

#include "base/json.hpp"
#include "rowcast/call.hpp"
#include "wire/webhook_signature.hpp"

namespace rowcast::hub {

/// The back end that a hub forwards to. Thread-safe.
class Upstream {
public:
    /// Throws Error for a malformed address or secret.
    Upstream(std::string hub, std::string url, const std::string& secret);

    /// Blocks for the answer. Throws HubError if that is a refusal meant for the client, and otherwise Error.
    Json post(const Call& call, std::string_view event, json::Object details) const;

private:
    std::string hub_;
    std::string url_;
    WebhookSigner signer_;
};

}  // namespace rowcast::hub

#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wire/http_client.hpp"

namespace rowcast {

/// Signs requests as Standard Webhooks 1.0 has it, with HMAC-SHA256. Thread-safe.
class WebhookSigner {
public:
    /// Each secret is `whsec_` and the base64 of at least 24 bytes. Throws an Error that does not repeat a bad one.
    explicit WebhookSigner(std::span<const std::string> secrets);

    /// `webhook-id`, `webhook-timestamp` and, if there is a secret, `webhook-signature`. `id` must hold no dot.
    [[nodiscard]] HttpHeaders headers(
        std::string_view id, std::string_view body,
        std::chrono::system_clock::time_point now = std::chrono::system_clock::now()) const;

private:
    std::vector<std::string> keys_;
};

}  // namespace rowcast

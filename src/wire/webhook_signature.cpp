#include "wire/webhook_signature.hpp"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace rowcast {
namespace {

std::string signature_of(std::string_view content, const std::string& key) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
             reinterpret_cast<const unsigned char*>(content.data()), content.size(), hash.data(), nullptr) == nullptr) {
        fail(ErrorKind::connection, "OpenSSL cannot compute an HMAC.");
    }
    std::string quoted;
    append_base64_string(quoted, {reinterpret_cast<const char*>(hash.data()), hash.size()});
    return "v1," + quoted.substr(1, quoted.size() - 2);
}

}  // namespace

WebhookSigner::WebhookSigner(std::span<const std::string> secrets) {
    constexpr std::string_view prefix = "whsec_";
    constexpr std::size_t shortest_key = 24;
    for (const std::string& secret : secrets) {
        const std::string_view text = trim(secret);
        auto key = from_base64(text.substr(text.starts_with(prefix) ? prefix.size() : 0));
        if (!key || key->size() < shortest_key) {
            fail(ErrorKind::input,
                 "A webhook's secret must be whsec_ and the base64 of at least {} bytes. Make one with: echo "
                 "whsec_$(openssl rand -base64 32)",
                 shortest_key);
        }
        keys_.push_back(std::move(*key));
    }
}

HttpHeaders WebhookSigner::headers(std::string_view id, std::string_view body,
                                   std::chrono::system_clock::time_point now) const {
    const std::string time = std::to_string(std::chrono::system_clock::to_time_t(now));
    HttpHeaders headers{{"webhook-id", std::string{id}}, {"webhook-timestamp", time}};
    if (!keys_.empty()) {
        const std::string content = fmt::format("{}.{}.{}", id, time, body);
        headers.emplace_back("webhook-signature",
                             join(keys_, " ", [&](const std::string& key) { return signature_of(content, key); }));
    }
    return headers;
}

}  // namespace rowcast

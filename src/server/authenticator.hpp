#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/clock.hpp"
#include "rowcast/server.hpp"
#include "server/http/exchange.hpp"
#include "server/tokens.hpp"

namespace rowcast::server {

/// Finds out who makes a request. Thread-safe.
class Authenticator {
public:
    /// Throws Error for a key that is unfit. Both must outlive it.
    Authenticator(const AuthOptions& options, const Logger& logger);

    /// Whether there is any way to tell.
    [[nodiscard]] bool is_on() const { return checks_tokens() || options_.hook; }
    /// Nothing for a request with no credentials. Throws BadToken for wrong ones, and Error if the keys cannot be had.
    /// It may block.
    std::optional<User> identify(const Request& request);

private:
    using Keys = std::shared_ptr<const std::vector<Key>>;

    [[nodiscard]] bool checks_tokens() const { return !keys_.empty() || !options_.jwks_url.empty(); }
    [[nodiscard]] bool is_signed(const Token& token);
    Keys published_keys(Duration oldest);

    const AuthOptions& options_;
    const Logger& logger_;
    std::vector<Key> keys_;
    std::mutex fetching_;
    std::mutex mutex_;
    Keys published_;
    std::optional<Instant> tried_at_;
};

/// The reply to a request whose credentials are absent or, for the given reason, wrong.
Response unauthorized(std::string_view reason = {});

}  // namespace rowcast::server

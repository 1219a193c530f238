#include "server/authenticator.hpp"

#include <boost/url/parse.hpp>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "server/origins.hpp"
#include "wire/http_client.hpp"

namespace rowcast::server {

Authenticator::Authenticator(const AuthOptions& options, const Logger& logger) : options_(options), logger_(logger) {
    if (!options.jwt_secret.empty()) {
        keys_.push_back(secret_key(options.jwt_secret, "jwt_secret"));
    }
    if (!options.public_key.empty()) {
        keys_.push_back(public_key(options.public_key));
    }
    const auto url = boost::urls::parse_uri(options.jwks_url);
    const bool is_safe =
        url && (url->scheme_id() == boost::urls::scheme::https ||
                (url->scheme_id() == boost::urls::scheme::http && is_loopback_name(url->host_address())));
    if (!options.jwks_url.empty() && !is_safe) {
        fail(ErrorKind::input, "jwks_url must be an https address, or an http one on loopback.");
    }
    if (!checks_tokens() && (!options.audience.empty() || !options.issuer.empty())) {
        fail(ErrorKind::input,
             "An audience or issuer needs tokens to be checked. Set jwt_secret, public_key or jwks_url.");
    }
}

Authenticator::Keys Authenticator::published_keys(Duration oldest) {
    std::unique_lock lock{mutex_};
    const auto is_fresh = [&] { return tried_at_ && Clock::now() - *tried_at_ < (published_ ? oldest : 1s); };
    if (is_fresh()) {
        return published_;
    }
    Keys known = published_;
    lock.unlock();
    // One thread fetches. The others wait only if they have nothing to go by.
    std::unique_lock turn{fetching_, std::try_to_lock};
    if (!turn && known && oldest > 1min) {
        return known;
    }
    if (!turn) {
        turn.lock();
    }
    lock.lock();
    if (is_fresh()) {
        return published_;
    }
    lock.unlock();
    Keys fetched = known;
    try {
        const HttpResponse response = HttpClient{{.timeout = 5s}}.send({options_.jwks_url});
        if (response.status != 200) {
            fail(ErrorKind::connection, "The answer has status {}.", response.status);
        }
        fetched = std::make_shared<const std::vector<Key>>(read_key_set(response.body));
    } catch (const Error& error) {
        log(logger_, LogLevel::warning, "Cannot get the keys from jwks_url. {}", error.what());
    }
    lock.lock();
    tried_at_ = Clock::now();
    return published_ = fetched;
}

bool Authenticator::is_signed(const Token& token) {
    const auto signed_it = [&](const Key& key) { return token.is_signed_by(key); };
    if (const bool by_own_key = std::ranges::any_of(keys_, signed_it); by_own_key || options_.jwks_url.empty()) {
        return by_own_key;
    }
    const Keys usual = published_keys(5min);
    if (!usual) {
        fail(ErrorKind::connection, "The keys that tokens are signed with cannot be fetched.");
    }
    if (std::ranges::any_of(*usual, signed_it)) {
        return true;
    }
    // The issuer may have begun to use a new key.
    const Keys latest = published_keys(5s);
    return latest != usual && std::ranges::any_of(*latest, signed_it);
}

std::optional<User> Authenticator::identify(const Request& request) {
    if (auto user = options_.hook ? options_.hook(request) : std::nullopt) {
        user->claims.text = user->claims.text == "null" ? "{}" : user->claims.text;
        return user;
    }
    const std::string_view text =
        bearer_token(request).empty() ? request.query("access_token").value_or("") : bearer_token(request);
    if (text.empty() || !checks_tokens()) {
        return std::nullopt;
    }
    const Token token{text};
    if (!is_signed(token)) {
        throw BadToken{"The token's signature is not valid."};
    }
    User user = token.user(time_now());
    if (options_.audience.empty() ? user.claim("aud").has_value() : !user.has("aud", options_.audience)) {
        throw BadToken{"The token's audience is not the one that this server has in `audience`."};
    }
    if (!options_.issuer.empty() && !user.has("iss", options_.issuer)) {
        throw BadToken{"The token's issuer is not the one that this server has in `issuer`."};
    }
    return user;
}

Response unauthorized(std::string_view reason) {
    const std::string challenge = fmt::format(R"(Bearer error="invalid_token", error_description="{}")", reason);
    return {.status = 401,
            .body = std::string{reason},
            .headers = {{"WWW-Authenticate", reason.empty() ? "Bearer" : challenge}}};
}

}  // namespace rowcast::server

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include <array>
#include <memory>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "server/tokens.hpp"

namespace rowcast::server {
namespace {

template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* pointer, void (*release)(T*)) {
    return {pointer, release};
}

/// Nothing for a key that is neither RSA of 2048 bits or more, nor on the curve P-256.
std::optional<Key> describe(EVP_PKEY* key) {
    std::array<char, 64> curve{};
    const bool is_rsa = key != nullptr && EVP_PKEY_is_a(key, "RSA") == 1 && EVP_PKEY_get_bits(key) >= 2048;
    const bool is_p256 = key != nullptr && EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr) == 1 &&
                         std::string_view{curve.data()} == "prime256v1";
    const auto memory = owned(BIO_new(BIO_s_mem()), BIO_free_all);
    if ((!is_rsa && !is_p256) || PEM_write_bio_PUBKEY(memory.get(), key) != 1) {
        return std::nullopt;
    }
    char* text = nullptr;
    const auto size = static_cast<std::size_t>(BIO_get_mem_data(memory.get(), &text));
    return Key{is_rsa ? "RS256" : "ES256", {text, size}};
}

std::optional<Key> read_web_key(std::span<const json::Field> fields) {
    const auto text = [&](std::string_view name) { return json::unquote(json::find(fields, name)); };
    const auto bytes = [&](std::string_view name) { return from_base64url(text(name)).value_or(""); };
    const auto number = [&](std::string_view name) {
        const std::string digits = bytes(name);
        return owned(
            BN_bin2bn(reinterpret_cast<const unsigned char*>(digits.data()), static_cast<int>(digits.size()), nullptr),
            BN_free);
    };
    const bool is_rsa = text("kty") == "RSA";
    if ((!is_rsa && text("crv") != "P-256") || text("use") == "enc") {
        return std::nullopt;
    }
    const auto modulus = number("n");
    const auto exponent = number("e");
    const std::string point = "\x04" + bytes("x") + bytes("y");
    const auto builder = owned(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
    if (is_rsa) {
        OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
        OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
    } else {
        OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "prime256v1", 0);
        OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
    }
    const auto parameters = owned(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
    const auto context = owned(EVP_PKEY_CTX_new_from_name(nullptr, is_rsa ? "RSA" : "EC", nullptr), EVP_PKEY_CTX_free);
    EVP_PKEY* made = nullptr;
    EVP_PKEY_fromdata_init(context.get());
    EVP_PKEY_fromdata(context.get(), &made, EVP_PKEY_PUBLIC_KEY, parameters.get());
    auto key = describe(owned(made, EVP_PKEY_free).get());
    if (!key || (!text("alg").empty() && text("alg") != key->algorithm)) {
        return std::nullopt;
    }
    key->id = text("kid");
    return key;
}

}  // namespace

Key secret_key(std::string secret, std::string_view what) {
    if (secret.size() < 32 || secret.find("-----BEGIN") != std::string::npos) {
        fail(ErrorKind::input, "{} must be a secret of at least 32 bytes. `openssl rand -hex 32` makes one.", what);
    }
    return {"HS256", std::move(secret)};
}

Key public_key(const std::string& pem) {
    const auto memory = owned(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all);
    const auto no_password = [](char* /*buffer*/, int /*size*/, int /*writing*/, void* /*user*/) { return -1; };
    auto key = describe(owned(PEM_read_bio_PUBKEY(memory.get(), nullptr, no_password, nullptr), EVP_PKEY_free).get());
    if (!key) {
        fail(ErrorKind::input,
             "public_key must be an RSA key of at least 2048 bits or a P-256 key, as PEM text that begins with "
             "BEGIN PUBLIC KEY. `openssl pkey -pubout` prints that.");
    }
    return *key;
}

std::vector<Key> read_key_set(std::string_view document) {
    std::vector<json::Field> fields;
    std::vector<std::string_view> items;
    if (json::check(document) || !json::split_object(trim(document), fields) ||
        !json::split_array(json::find(fields, "keys"), items)) {
        fail(ErrorKind::value, "The answer is not a JSON key set.");
    }
    std::vector<Key> keys;
    for (const std::string_view item : items) {
        if (auto key = json::split_object(item, fields) ? read_web_key(fields) : std::nullopt) {
            keys.push_back(std::move(*key));
        }
    }
    return keys;
}

}  // namespace rowcast::server

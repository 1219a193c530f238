#include "base/bytes.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <boost/algorithm/hex.hpp>

#include <algorithm>
#include <array>
#include <random>
#include <stdexcept>

namespace rowcast {
namespace {

const unsigned char* unsigned_bytes(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

void append_base64_string(std::string& out, std::string_view bytes) {
    out += '"';
    const std::size_t start = out.size();
    out.resize(start + ((bytes.size() + 2) / 3 * 4) + 1);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&out[start]), unsigned_bytes(bytes),
                    static_cast<int>(bytes.size()));
    out.back() = '"';
}

std::optional<std::string> from_base64(std::string_view text) {
    std::string bytes(text.size() / 4 * 3, '\0');
    if (text.size() % 4 != 0 || EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), unsigned_bytes(text),
                                                static_cast<int>(text.size())) != std::ssize(bytes)) {
        return std::nullopt;
    }
    // OpenSSL decodes the padding as zeros.
    bytes.resize(bytes.size() - (text.ends_with("=") ? 1 : 0) - (text.ends_with("==") ? 1 : 0));
    return bytes;
}

std::string to_hex(std::string_view bytes) {
    std::string text(bytes.size() * 2, '\0');
    boost::algorithm::hex_lower(bytes.begin(), bytes.end(), text.begin());
    return text;
}

std::optional<std::string> from_hex(std::string_view text) {
    std::string bytes(text.size() / 2, '\0');
    try {
        boost::algorithm::unhex(text.begin(), text.end(), bytes.data());
    } catch (const boost::algorithm::hex_decode_error&) {
        return std::nullopt;
    }
    return bytes;
}

std::string digest(std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    SHA256(unsigned_bytes(text), text.size(), hash.data());
    return to_hex({reinterpret_cast<const char*>(hash.data()), 6});
}

std::string secret_token(std::size_t count) {
    std::string bytes(count, '\0');
    if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) != 1) {
        throw std::runtime_error("the system gives no random bytes");
    }
    std::string text;
    append_base64_string(text, bytes);
    std::erase_if(text, [](char byte) { return byte == '"' || byte == '='; });
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    return text;
}

std::optional<std::string> from_base64url(std::string_view text) {
    std::string usual{text};
    std::ranges::replace(usual, '-', '+');
    std::ranges::replace(usual, '_', '/');
    return text.size() % 4 == 1 ? std::nullopt : from_base64(usual.append((4 - (text.size() % 4)) % 4, '='));
}

bool same_secret(std::string_view left, std::string_view right) {
    return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

std::string random_token() {
    std::random_device random;
    return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace rowcast

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rowcast {

/// Appends `bytes` as a JSON string in base64.
void append_base64_string(std::string& out, std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

/// Twelve hexadecimal digits that stand for `text` in an object's name, the same in every build.
std::string digest(std::string_view text);

/// `count` bytes that nobody can guess, in base64url with no padding.
std::string secret_token(std::size_t count);
std::optional<std::string> from_base64url(std::string_view text);

/// Compares in a time that does not depend on where they differ.
bool same_secret(std::string_view left, std::string_view right);

/// Sixteen random hexadecimal digits.
std::string random_token();

}  // namespace rowcast

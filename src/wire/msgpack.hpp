#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

/// MessagePack, to and from JSON text.
namespace rowcast::msgpack {

/// The offsets of the JSON strings that become `bin` values, and of those that become timestamps. Both ascend.
struct Marks {
    std::span<const std::size_t> bytes{};
    std::span<const std::size_t> times{};
};

/// Appends a JSON value. A number that neither a 64-bit integer nor a double holds exactly becomes a string. Throws
/// Error if `json` is not valid.
void append_json(std::string& out, std::string_view json, Marks marks = {});

void append_array_header(std::string& out, std::uint32_t size);
void append_map_header(std::string& out, std::uint32_t size);
void append_unsigned(std::string& out, std::uint64_t number);
void append_string(std::string& out, std::string_view text);
void append_nil(std::string& out);
void append_bool(std::string& out, bool value);

/// The one value in `bytes` as JSON, with `bin` in base64 and timestamps in ISO 8601. Throws Error if it is malformed
/// or nested more than `depth` deep.
std::string to_json(std::string_view bytes, int depth);

}  // namespace rowcast::msgpack

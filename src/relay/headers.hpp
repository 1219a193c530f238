#pragma once

#include <string>
#include <string_view>

namespace rowcast {

namespace header {

inline constexpr std::string_view id = "rowcast-id";
inline constexpr std::string_view op = "rowcast-op";
inline constexpr std::string_view table = "rowcast-table";
inline constexpr std::string_view type = "rowcast-type";
inline constexpr std::string_view key = "rowcast-key";
inline constexpr std::string_view content_type = "content-type";
inline constexpr std::string_view content_encoding = "content-encoding";
/// Goes before a publisher's name that would otherwise mean something to rowcast, a broker or HTTP.
inline constexpr std::string_view escape = "rowcast-header-";

}  // namespace header

/// The name under which a publisher's header travels, on every sink. Characters that HTTP does not allow in one are
/// percent-encoded.
std::string travelling_name(std::string_view published);

}  // namespace rowcast

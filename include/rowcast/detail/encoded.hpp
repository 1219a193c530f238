#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace rowcast::detail {

/// JSON, and which of its strings stand for types that MessagePack has of its own.
struct Encoded {
    std::string json{};
    /// The offsets of the strings that are bytes in base64, and of those that are times. Both ascend.
    std::vector<std::size_t> bytes{};
    std::vector<std::size_t> times{};
};

}  // namespace rowcast::detail

#pragma once

#include <string_view>

#include "hub/protocol/message.hpp"

namespace rowcast::hub {

/// A message's parts as JSON values, wherever its protocol keeps them. An empty one is absent.
struct Fields {
    std::string_view type{};
    std::string_view id{};
    std::string_view target{};
    std::string_view value{};
    std::string_view stream_ids{};
    std::string_view error{};
    std::string_view sequence{};

    /// Type::unknown for a number that this version of the protocol lacks. Throws Error for anything else.
    [[nodiscard]] Type read_type() const;
    /// Throws Error if a part that the type needs is absent or wrong.
    [[nodiscard]] Inbound read() const;
};

}  // namespace rowcast::hub

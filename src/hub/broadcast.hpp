#pragma once

#include <array>
#include <optional>
#include <span>

#include "hub/protocol/message.hpp"
#include "rowcast/database.hpp"
#include "rowcast/detail/encoded.hpp"

namespace rowcast::hub {

/// Appends a call of a client's method as the JSON protocol has it, which is how the backplane carries it. Throws Error
/// if it has no name or is too large.
void append_invocation(std::string& out, std::string_view method, std::string_view arguments);

/// The parts of such a call. Throws Error if it is none.
struct StoredCall {
    explicit StoredCall(std::string_view invocation);

    std::string method;
    std::string_view arguments;
};

/// Calls that go to the same clients, encoded once for each protocol that needs them. Used by one thread.
class Broadcast {
public:
    /// The views must outlive it.
    Broadcast(std::span<const std::string_view> invocations, msgpack::Marks marks, const Logger& logger)
        : invocations_(invocations), marks_(marks), logger_(logger) {}

    const Frame& frame(const Codec& codec);

private:
    std::span<const std::string_view> invocations_;
    msgpack::Marks marks_;
    const Logger& logger_;
    std::array<std::optional<Frame>, 2> frames_;
};

}  // namespace rowcast::hub

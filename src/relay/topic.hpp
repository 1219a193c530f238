#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rowcast/sink.hpp"

namespace rowcast {

/// A topic, routing key, subject or stream with `{placeholders}`. What is filled in can never be a wildcard, a system
/// subject or an empty part: all but letters, digits, '-' and dots between parts becomes '_'.
class TopicTemplate {
public:
    /// Throws Error for an unknown placeholder. With `ascii_only`, other letters become '_' too.
    TopicTemplate(std::string_view text, bool ascii_only);

    void append(std::string& out, const RelayEvent& event) const;

private:
    enum class Slot : std::uint8_t { table, op, type, key, feed, relay, none };

    struct Piece {
        std::string literal;
        Slot then;
    };

    void append_value(std::string& out, std::string_view value, bool keep_dots) const;

    std::vector<Piece> pieces_;
    bool ascii_only_;
};

}  // namespace rowcast

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rowcast::filter {

struct Token {
    enum class Type : std::uint8_t { end, word, quoted_name, text, number, parameter, symbol };

    Type type = Type::end;
    /// Without quotes or a parameter's colon.
    std::string text{};
    std::size_t offset = 0;
};

/// Reads a filter's tokens one by one. Throws Error.
class Lexer {
public:
    explicit Lexer(std::string_view source) : source_(source) {}

    Token next();

    /// Throws an Error that shows the source, and points at `offset`.
    [[noreturn]] void fail_at(std::size_t offset, std::string_view problem) const;

private:
    [[nodiscard]] char peek(std::size_t ahead = 0) const;
    std::string take_word();
    std::string take_path();
    std::string take_number();
    std::string take_quoted(char closing);

    std::string_view source_;
    std::size_t at_ = 0;
};

}  // namespace rowcast::filter

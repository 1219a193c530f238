#include "watch/filter/lexer.hpp"

#include "base/errors.hpp"
#include "base/number.hpp"
#include "base/text.hpp"

namespace rowcast::filter {
namespace {

bool is_word_character(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' || byte == '$' ||
           is_digit(byte) || static_cast<unsigned char>(byte) >= 0x80U;
}

}  // namespace

char Lexer::peek(std::size_t ahead) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
}

Token Lexer::next() {
    while (is_blank(peek())) {
        ++at_;
    }
    const std::size_t start = at_;
    if (at_ == source_.size()) {
        return {.offset = start};
    }
    at_ += peek() == 'N' && peek(1) == '\'' ? 1 : 0;
    const char first = peek();
    if (first == '\'') {
        return {Token::Type::text, take_quoted(first), start};
    }
    if (first == '"' || first == '`' || first == '[') {
        return {Token::Type::quoted_name, take_quoted(first == '[' ? ']' : first), start};
    }
    if (is_digit(first) || (first == '.' && is_digit(peek(1)))) {
        return {Token::Type::number, take_number(), start};
    }
    if (is_word_character(first)) {
        return {Token::Type::word, take_word(), start};
    }
    if (first == ':' && (is_word_character(peek(1)) || peek(1) == '"')) {
        ++at_;
        return {Token::Type::parameter, take_path(), start};
    }
    for (const std::string_view symbol : {"<=", ">=", "<>", "!=", "==", "=", "<", ">", "(", ")", ",", "-", "+"}) {
        if (source_.substr(at_).starts_with(symbol)) {
            at_ += symbol.size();
            return {Token::Type::symbol, std::string{symbol}, start};
        }
    }
    fail_at(start, "this character has no meaning in a filter");
}

std::string Lexer::take_word() {
    const std::size_t start = at_;
    while (is_word_character(peek())) {
        ++at_;
    }
    return std::string{source_.substr(start, at_ - start)};
}

std::string Lexer::take_path() {
    for (std::string path;; path += source_[at_++]) {
        path += peek() == '"' ? take_quoted('"') : take_word();
        if (peek() != '.' || (!is_word_character(peek(1)) && peek(1) != '"')) {
            return path;
        }
    }
}

std::string Lexer::take_number() {
    const std::size_t start = at_;
    while (is_word_character(peek()) || peek() == '.') {
        at_ += (peek() == 'e' || peek() == 'E') && (peek(1) == '-' || peek(1) == '+') ? 2 : 1;
    }
    const std::string_view text = source_.substr(start, at_ - start);
    if (!Number::parse(text)) {
        fail_at(start, "this is not a number");
    }
    return std::string{text};
}

std::string Lexer::take_quoted(char closing) {
    const std::size_t start = at_++;
    std::string text;
    while (at_ < source_.size()) {
        const char byte = source_[at_++];
        if (byte == closing && peek() != closing) {
            return text;
        }
        at_ += byte == closing ? 1 : 0;
        text += byte;
    }
    fail_at(start, "this quote is never closed");
}

void Lexer::fail_at(std::size_t offset, std::string_view problem) const {
    constexpr std::size_t context = 50;
    std::size_t first = offset > context ? offset - context : 0;
    while (first < offset && !starts_character(source_[first])) {
        ++first;
    }
    const std::string before = (first > 0 ? "…" : "") + printable(source_.substr(first, offset - first));
    const auto width = static_cast<std::size_t>(std::ranges::count_if(before, starts_character));
    fail(ErrorKind::input, "Cannot use the filter: {}\n  {}{}\n  {}^", problem, before,
         printable(shorten(source_.substr(offset), context)), std::string(width, ' '));
}

}  // namespace rowcast::filter

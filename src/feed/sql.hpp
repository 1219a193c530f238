#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace rowcast {

/// A statement's parameter: NULL, an integer or a text.
struct Param {
    std::variant<std::monostate, std::int64_t, std::string> value;
    /// PostgreSQL: the text is in its type's binary format.
    bool is_binary = false;

    Param() = default;
    template <std::integral Integer>
    Param(Integer number) : value(static_cast<std::int64_t>(number)) {}
    Param(std::string text) : value(std::move(text)) {}
    Param(std::string_view text) : value(std::string{text}) {}
    Param(const char* text) : value(std::string{text}) {}
    template <class T>
    Param(const std::optional<T>& maybe) : Param(maybe ? Param{*maybe} : Param{}) {}
};

using Params = std::vector<Param>;

/// A row of a small result, as text.
struct Record {
    std::vector<std::optional<std::string>> values;

    /// NULL reads as empty, 0 and false.
    [[nodiscard]] std::string text(std::size_t column) const { return values.at(column).value_or(""); }
    [[nodiscard]] std::int64_t number(std::size_t column) const;
    [[nodiscard]] bool flag(std::size_t column) const { return text(column) == "t" || number(column) != 0; }
    [[nodiscard]] bool is_null(std::size_t column) const { return !values.at(column); }
};

struct Result {
    std::vector<Record> rows;
    /// The rows that the last statement wrote.
    std::int64_t changed = 0;

    /// The first row. Throws Error if there is none.
    [[nodiscard]] const Record& one() const;
};

/// Values for a statement's `{{placeholders}}`, already quoted as SQL.
using Substitutions = std::map<std::string, std::string, std::less<>>;

/// The statements of some .sql files. Each begins with a line `-- name: NAME`; a later file overrides an earlier one.
class SqlBook {
public:
    SqlBook(std::initializer_list<std::string_view> files);

    /// Nothing if there is no such statement.
    [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;

private:
    std::map<std::string, std::string, std::less<>> statements_;
};

/// Replaces each `{{name}}` in `text` by `lookup(name)`, which is not searched again.
std::string fill(std::string_view text, const std::function<std::string(std::string_view)>& lookup);

}  // namespace rowcast

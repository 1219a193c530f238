#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rowcast/values.hpp"

namespace rowcast {

/// Who is at the other end of a connection.
struct User {
    /// What sends to a user go by: a token's `sub` or `nameid`. It may be empty.
    std::string id{};
    /// A JSON object; `null` for an anonymous client.
    Json claims{};
    /// The connection ends then, with reconnect allowed.
    std::optional<Timestamp> expires{};

    /// A claim as JSON. `path` is a claim's name, or goes down through objects with dots.
    [[nodiscard]] std::optional<Json> claim(std::string_view path) const;
    /// Whether the claim has this value, or is an array that holds it.
    [[nodiscard]] bool has(std::string_view path, std::string_view value) const;
};

/// The headers and query parameters of an HTTP request. Their names match in any letter case.
class Request {
public:
    [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
    [[nodiscard]] std::optional<std::string_view> query(std::string_view name) const;
    /// Each value of a parameter that is repeated.
    [[nodiscard]] std::vector<std::string_view> queries(std::string_view name) const;

    void add_header(std::string_view name, std::string_view value) { add('h', name, value); }
    void add_query(std::string_view name, std::string_view value) { add('q', name, value); }

private:
    void add(char kind, std::string_view name, std::string_view value);
    [[nodiscard]] std::vector<std::string_view> find(char kind, std::string_view name) const;

    /// In one text, because every connection keeps its request.
    std::string packed_;
};

}  // namespace rowcast

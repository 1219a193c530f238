#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rowcast::cli {

/// A value of a TOML file, with no tie to the parser.
struct ConfigNode {
    enum class Type : std::uint8_t { text, integer, fraction, boolean, moment, list, table };

    Type type = Type::table;
    /// Its name in its table.
    std::string key{};
    int line = 1;
    /// A scalar, as TOML would write it but for the quotes.
    std::string text{};
    /// In the file's order.
    std::vector<ConfigNode> children{};
};

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark. Throws Error, with the line.
ConfigNode read_document(const std::string& path);

}  // namespace rowcast::cli

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace rowcast::testing {

/// Gives any bytes to a parser. It must not crash, hang or throw.
struct FuzzTarget {
    void (*run)(std::string_view input);
    /// Well-formed inputs to start from.
    std::vector<std::string> seeds;
};

const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace rowcast::testing

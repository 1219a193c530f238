#pragma once

#include <span>
#include <string>

namespace rowcast::bench {

/// How many times as fast as a peer rowcast was.
struct Lead {
    std::string measure;
    double times = 0;
    double target = 0;
};

/// An SVG document with a bar for each, on a logarithmic scale.
std::string draw_chart(std::span<const Lead> leads);

}  // namespace rowcast::bench

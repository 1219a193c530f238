#include "chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace rowcast::bench {

std::string draw_chart(std::span<const Lead> leads) {
    constexpr double axis = 400;
    constexpr double decade = 150;
    constexpr std::size_t top = 56;
    constexpr std::size_t row_height = 24;
    const auto x_of = [&](double times) { return axis + (decade * std::log10(std::clamp(times, 1.0, 500.0))); };
    const std::size_t bottom = top + (leads.size() * row_height);
    std::string svg = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 {}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22" font-size="15" font-weight="bold">Times as fast as the peer, in one run. The black mark is the target.</text>
)",
        bottom + 12);
    for (const double tick : {1, 3, 10, 30, 100, 300}) {
        svg += fmt::format(
            R"(<path d="M{0:.0f} {1}V{2}" stroke="#ddd"/><text x="{0:.0f}" y="46" text-anchor="middle" fill="#666">{3}</text>
)",
            x_of(tick), top - 4, bottom, tick);
    }
    for (std::size_t y = top; const auto& [measure, times, target] : leads) {
        const bool met = times >= target;
        svg += fmt::format(
            R"(<text x="{0}" y="{1}" text-anchor="end">{2}</text><path d="M{3} {4}H{5:.0f}" stroke="{6}" stroke-width="14"/><path d="M{7:.0f} {8}v20" stroke="black" stroke-width="2"/><text x="{9:.0f}" y="{1}">{10:.3g}{11}</text>
)",
            axis - 10, y + 15, measure, axis, y + 10, x_of(times), met ? "#3b82c4" : "#d9822b", x_of(target), y,
            x_of(std::max(times, target)) + 6, times, met ? "" : ", missed");
        y += row_height;
    }
    return svg + "</svg>\n";
}

}  // namespace rowcast::bench

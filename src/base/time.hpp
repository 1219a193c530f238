#pragma once

#include <chrono>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "rowcast/detail/moment.hpp"
#include "rowcast/values.hpp"

namespace rowcast {

using detail::Moment;

inline Timestamp time_now() {
    return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
}

/// Appends `2027-01-02T10:15:00.123456Z`.
void append_time(std::string& out, Timestamp time);
std::string time_text(Timestamp time);

/// The time since 1970 of an ISO 8601 date, with an optional time (after a `T` or a blank) and zone. No zone is UTC.
/// Knows PostgreSQL's `BC` and its two infinities, which get the extreme values.
std::optional<Moment> parse_instant(std::string_view text);

/// The time since midnight of `10:15[:00[.123]][zone]`, in UTC if there is a zone.
std::optional<Moment> parse_time_of_day(std::string_view text);

/// The length of an ISO 8601 duration such as `P1DT2H3.5S`. Years and months have none, so they are refused.
std::optional<Moment> parse_duration(std::string_view text);

}  // namespace rowcast

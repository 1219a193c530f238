#pragma once

#include <span>

#include "hub/core.hpp"

/// The receiving side of the backplane.
namespace rowcast::hub {

/// Carries out what some entries of a hub's feed ask of this server. A malformed one is logged and passed over.
/// Returns how many messages they held.
std::size_t route_payloads(Core& hub, std::span<const std::string_view> payloads);

/// Carries out anything but a send or an answer, on this server's connections.
Pending<Json> carry_out(Core& hub, const Route& route, std::string_view body);

}  // namespace rowcast::hub

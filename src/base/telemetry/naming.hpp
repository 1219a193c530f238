#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/telemetry.hpp"

namespace rowcast::telemetry {

inline constexpr const char* own_scope = "rowcast";
inline constexpr const char* dotnet_scope = "IntelliTect.AspNetCore.SignalR.SqlServer";

using Attributes = std::map<std::string, std::string>;

Attributes attributes_of(const Labels& labels);
/// Null unless the feed is reported under the .NET backplane's names.
std::shared_ptr<const DotnetName> dotnet_name_of(std::string_view feed);
/// The value of `signalr.hub` for one of a hub's feeds.
std::string with_table(const DotnetName& name);

}  // namespace rowcast::telemetry

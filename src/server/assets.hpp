#pragma once

#include <map>
#include <string_view>

#include "server/core.hpp"

namespace rowcast::server {

using Assets = std::map<std::string_view, std::string_view>;

/// The reply with a file that is inside the program. A page gets a policy that lets it load nothing from elsewhere.
Response asset_response(const Question& question, const Assets& assets, std::string_view name);

/// Serves the files of web/ below `/rowcast`, unless it does.
void mount_assets(Core& server);
const Assets& own_assets();

}  // namespace rowcast::server

#pragma once

#include <functional>
#include <string>

#include "server/core.hpp"

namespace rowcast::server {

struct ConsoleOptions {
    Database db;
    std::string token;
    /// The JSON array that web/console.js shows as relays. Called from any thread.
    std::function<std::string()> relays = [] { return "[]"; };
};

/// Throws Error for a token that could be guessed, or typed wrongly.
void check_admin_token(std::string_view token);

/// Serves the console at `/console`. Its page is empty, and all that it shows needs the token.
void mount_console(Core& server, ConsoleOptions options);

}  // namespace rowcast::server

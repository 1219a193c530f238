#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "server/http/exchange.hpp"

namespace rowcast::server {

/// The reply that carries a file with this name, or says that the client's copy is current.
Response file_response(const Question& question, const std::filesystem::path& name, std::string content);

/// The reply for the path `rest` below `folder`, which must be canonical. It blocks.
Response serve_file(const Question& question, const std::filesystem::path& folder, std::span<const std::string> rest);

}  // namespace rowcast::server

#include "server/static_files.hpp"

#include <fstream>
#include <map>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace rowcast::server {
namespace {

namespace fs = std::filesystem;

/// A file is held in memory while it is sent.
constexpr std::uintmax_t largest_file = 32 << 20;

std::string type_of(const fs::path& name) {
    static const std::map<std::string, std::string> types{{".html", "text/html; charset=utf-8"},
                                                          {".htm", "text/html; charset=utf-8"},
                                                          {".css", "text/css; charset=utf-8"},
                                                          {".js", "text/javascript; charset=utf-8"},
                                                          {".mjs", "text/javascript; charset=utf-8"},
                                                          {".txt", "text/plain; charset=utf-8"},
                                                          {".json", "application/json"},
                                                          {".map", "application/json"},
                                                          {".webmanifest", "application/manifest+json"},
                                                          {".wasm", "application/wasm"},
                                                          {".pdf", "application/pdf"},
                                                          {".svg", "image/svg+xml"},
                                                          {".png", "image/png"},
                                                          {".jpg", "image/jpeg"},
                                                          {".jpeg", "image/jpeg"},
                                                          {".gif", "image/gif"},
                                                          {".webp", "image/webp"},
                                                          {".avif", "image/avif"},
                                                          {".ico", "image/x-icon"},
                                                          {".woff", "font/woff"},
                                                          {".woff2", "font/woff2"}};
    const auto found = types.find(lower(name.extension().native()));
    return found == types.end() ? "application/octet-stream" : found->second;
}

}  // namespace

Response file_response(const Question& question, const fs::path& name, std::string content) {
    if (question.method != "GET" && question.method != "HEAD") {
        return {405};
    }
    const std::string tag = enclose(digest(content), '"');
    return {question.request.header("If-None-Match") == tag ? 304 : 200,
            std::move(content),
            type_of(name),
            {{"ETag", tag}, {"Cache-Control", "no-cache"}}};
}

Response serve_file(const Question& question, const fs::path& folder, std::span<const std::string> rest) {
    Response not_found{404, "There is no such page."};
    fs::path path = folder;
    for (const std::string& segment : rest) {
        if (segment.starts_with('.') || contains(segment, '/') || contains(segment, '\0')) {
            return not_found;
        }
        path /= segment;
    }
    std::error_code error;
    if (fs::is_directory(path, error)) {
        // Without the slash, the page's relative links would miss its folder.
        if (!question.raw_path.ends_with('/')) {
            return {.status = 307,
                    .headers = {{"Location", "." + question.raw_path.substr(question.raw_path.rfind('/')) + "/"}}};
        }
        path /= "index.html";
    }
    const fs::path real = fs::canonical(path, error);
    const std::uintmax_t size = fs::file_size(real, error);
    if (error || std::ranges::mismatch(folder, real).in1 != folder.end()) {
        return not_found;
    }
    if (size > largest_file) {
        return {403, "Files of more than 32 MiB are not served."};
    }
    std::string content(size, '\0');
    return std::ifstream{real, std::ios::binary}.read(content.data(), static_cast<std::streamsize>(size))
               ? file_response(question, path, std::move(content))
               : not_found;
}

}  // namespace rowcast::server

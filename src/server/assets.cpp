#include "server/assets.hpp"

#include "embedded/web.hpp"
#include "server/static_files.hpp"

namespace rowcast::server {

Response asset_response(const Question& question, const Assets& assets, std::string_view name) {
    const auto found = assets.find(name);
    if (found == assets.end()) {
        return {404, "There is no such page."};
    }
    Response response = file_response(question, name, std::string{found->second});
    if (name.ends_with(".html")) {
        response.headers.emplace_back(
            "Content-Security-Policy",
            "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'");
    } else {
        // A page of another origin imports a module only with this.
        response.headers.emplace_back("Access-Control-Allow-Origin", "*");
    }
    return response;
}

const Assets& own_assets() {
    return embedded::web;
}

void mount_assets(Core& server) {
    if (!server.has_route({"rowcast"})) {
        server.add_route("/rowcast", [](const Question& question, auto rest) {
            return asset_response(question, own_assets(),
                                  rest.size() == 1 && !rest[0].ends_with(".html") ? rest[0] : "");
        });
    }
}

}  // namespace rowcast::server

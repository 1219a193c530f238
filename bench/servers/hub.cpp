// The hub that the benchmarks drive. Usage: bench_hub DB all|groups|users TARGETS SHARDS
#include <fmt/core.h>

#include <iostream>

#include "rowcast/server.hpp"

int main(int /*count*/, char** arguments) try {
    using rowcast::Call;
    const std::string kind = arguments[2];
    const std::int64_t targets = std::stoll(arguments[3]);
    const auto by_query = [](const rowcast::Request& request) {
        return rowcast::User{std::string{request.query("user").value_or("")}};
    };
    const auto log = [](rowcast::LogLevel /*level*/, std::string_view message) {
        std::cerr << std::string{message} + '\n';
    };
    rowcast::Server server{{.listen = "0", .auth = {.hook = by_query}}};
    auto& hub =
        server.hub("bench", rowcast::Database{arguments[1], {.logger = log}},
                   {.backplane = {.shards = std::stoi(arguments[4])}, .times = {.client = std::chrono::hours{1}}});

    hub.on("Broadcast", [](Call& call, const std::string& text) { call.clients().all().send("message", text); });
    hub.on("Join", [&](Call& call, std::int64_t clients) {
        for (std::int64_t group = std::stoll(call.user().id); group < targets; group += clients) {
            call.join(std::to_string(group));
        }
    });
    hub.on("Burst", [&](Call& call, std::int64_t first, std::int64_t count, std::int64_t step, std::size_t size) {
        const auto clients = call.clients();
        std::string text(size, 'x');
        for (std::int64_t number = first; number < first + (count * step); number += step) {
            text.replace(size - 12, 12, fmt::format("{:012}", number));
            const std::string name = std::to_string(number % targets);
            if (kind == "all") {
                clients.all().send("message", text);
            } else {
                (kind == "groups" ? clients.group(name) : clients.user(name)).send("message", text);
            }
        }
    });
    std::cerr << "listening on " + server.url() + '\n';
    server.run();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

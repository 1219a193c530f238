// Sends to the hub of `rowcast serve`, from outside it.
#include <thread>

#include "hub_load.hpp"
#include "measure.hpp"
#include "wire/http_client.hpp"

namespace rowcast::bench {
namespace {

constexpr const char* api_key = "a-key-that-only-this-benchmark-has";

std::string api_token(const std::string& url) {
    return must_run({"node", "--input-type=module", "--eval",
                     fmt::format("import {{ token }} from '{}/tests/hub/client/harness.js';"
                                 "process.stdout.write(token({{ aud: '{}' }}, '{}'))",
                                 ROWCAST_SOURCE, url, api_key)});
}

using Send = std::function<void(const std::string& arguments)>;

/// Messages a second that reach a client, from senders that each wait for their last to be durable.
double send_rate(const std::string& url, int senders, const std::function<Send()>& connect) {
    constexpr int messages = 4000;
    const std::string arguments = fmt::format(R"(["{:x<200}"])", "");
    Crowd crowd{url, "bench", 1};
    return messages / seconds_of([&] {
               std::vector<std::jthread> threads(senders);
               for (std::jthread& thread : threads) {
                   thread = std::jthread{[&, send = connect()] {
                       for (int count = 0; count < messages / senders; ++count) {
                           send(arguments);
                       }
                   }};
               }
               for (int received = 0; received < messages;) {
                   crowd.read(
                       [&](std::size_t /*client*/, std::string_view text) { received += text.size() > 200 ? 1 : 0; },
                       100ms);
               }
           });
}

}  // namespace

void hub_senders() {
    for (const std::string engine : {"postgres", "sqlite"}) {
        const auto database = database_on(engine);
        const Scratch folder;
        write_file(
            folder / "rowcast.toml",
            fmt::format("database = '{}'\nlisten = 0\napi.key = '{}'\n[[hub]]\nname = 'bench'\nanonymous = true\n",
                        database->address(), api_key));
        const WebServer server{{ROWCAST_PROGRAM, "serve", folder / "rowcast.toml"}};
        const std::string url = server.url() + "/api/hubs/bench/:send";
        const HttpHeaders headers{{"Authorization", "Bearer " + api_token(url)}};
        const auto by_http = [&]() -> Send {
            return [&, client = std::make_shared<HttpClient>()](const std::string& arguments) {
                if (client->send({url, headers, R"({"target":"message","arguments":)" + arguments + "}"}).status !=
                    202) {
                    throw std::runtime_error("a send was refused");
                }
            };
        };
        const auto by_sql = [&]() -> Send {
            return [&, client = std::shared_ptr{database->connect()}](const std::string& arguments) {
                client->run(
                    fmt::format(fmt::runtime(engine == "sqlite" ? "INSERT INTO rowcast_send (hub, method, arguments, "
                                                                  "to_all) VALUES ('bench', 'message', '{}', 1)"
                                                                : "SELECT rowcast.send('bench', 'message', '{}')"),
                                arguments));
            };
        };
        for (const int senders : {1, 10}) {
            report(fmt::format("{}, {} senders to a served hub: messages a second", engine, senders),
                   fmt::format("HTTP API {:.0f}, SQL {:.0f}", send_rate(server.url(), senders, by_http),
                               send_rate(server.url(), senders, by_sql)));
        }
    }
}

}  // namespace rowcast::bench

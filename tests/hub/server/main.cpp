// The hub that the tests drive. Usage: hub_server DB PORT [NAME=VALUE...]
#include <iostream>
#include <map>
#include <thread>

#include "rowcast/server.hpp"

namespace {

using namespace rowcast;
using namespace std::chrono_literals;
using Names = std::vector<std::string>;
using Text = const std::string&;

struct Parcel {
    std::string name;
    std::vector<int> numbers;
    Bytes bytes;
    Timestamp time;
    std::optional<double> weight;
};
BOOST_DESCRIBE_STRUCT(Parcel, (), (name, numbers, bytes, time, weight))

Audience audience(Call& call, Text kind, const Names& names, const Names& except) {
    const CallClients clients = call.clients();
    const std::map<std::string, Audience> audiences{{"all", clients.all()},
                                                    {"allExcept", clients.all_except(except)},
                                                    {"caller", clients.connections({call.connection_id()})},
                                                    {"others", clients.others()},
                                                    {"connections", clients.connections(names)},
                                                    {"groups", clients.groups(names)},
                                                    {"groupExcept", clients.group_except(names.at(0), except)},
                                                    {"othersInGroup", clients.others_in_group(names.at(0))},
                                                    {"users", clients.users(names)}};
    return audiences.at(kind);
}

Pending<int> after(int milliseconds) {
    const Promise<int> promise;
    std::thread{[=] {
        std::this_thread::sleep_for(milliseconds * 1ms);
        promise.resolve(milliseconds);
    }}.detach();
    return promise.pending();
}

void add_calls(Hub& hub) {
    hub.on("Echo", [](std::string text) { return text; });
    hub.on("EchoParcel", [](Parcel parcel) { return parcel; });
    hub.on("Nothing", [] {});
    hub.on("Who", [](Call& call) {
        return Names{call.connection_id(), call.user().id, std::string{call.request().query("tag").value_or("")}};
    });
    hub.on("Fail", [](bool openly) { openly ? throw HubError{"for you"} : throw std::runtime_error{"a secret"}; });
    hub.on("Admin", [] { return true; }, [](const Call& call) { return call.user().has("realm.roles", "admin"); });
    hub.on("Block", [](Call& call) {
        while (!call.stop_token().stop_requested()) {
            std::this_thread::sleep_for(10ms);
        }
    });
    hub.on("Later", after);
}

void add_streams(Hub& hub) {
    hub.on("Count", [](const Writer<int>& out, int count, bool fails) {
        for (int number = 0; number < count; ++number) {
            out.write(number).get();
        }
        if (fails) {
            throw HubError{"midway"};
        }
    });
    hub.on("Endless", [](Call& call, const Writer<std::string>& out) -> Pending<> {
        const std::stop_callback on_cancel{call.stop_token(), [&] { call.clients().caller().send("cancelled"); }};
        const std::string item(10'000, 'x');
        while (true) {
            co_await out.write(item);
        }
    });
    hub.on("Wait", [](const Upload<int>& items) { return items.next().get(); });
    hub.on("Linger",
           [](Call& call, const Upload<int>& /*items*/) { return call.clients().caller().invoke<int>("question"); });
    hub.on("Concat", [](Text start, const Upload<std::string>& parts) -> Pending<std::string> {
        std::string whole = start;
        while (true) {
            const auto part = co_await parts.next();
            if (!part) {
                co_return whole;
            }
            whole += *part;
        }
    });
}

void add_sends(Hub& hub) {
    hub.on("Send", [](Call& call, Text kind, const Names& names, const Names& except, const Json& value) {
        audience(call, kind, names, except).send("message", value);
    });
    hub.on("SendParcel", [](Call& call, const Parcel& parcel) { call.clients().all().send("parcel", parcel); });
    hub.on("Burst", [](Call& call, Text group, int first, int count, std::size_t size) {
        for (int number = first; number < first + count; ++number) {
            call.clients().group(group).send("burst", group, number, std::string(size, 'x'));
        }
    });
    hub.on("SendLater", [](Call call) -> Pending<> {
        co_await after(700);
        call.clients().all().send("message", "late");
    });
    hub.on("Join", [](Call& call, Text id, Text group) { return call.clients().connection(id).join(group); });
    hub.on("JoinSelf", [](Call& call, Text group) { call.join(group); });
    hub.on("Leave", [](Call& call, Text id, Text group) { return call.clients().connection(id).leave(group); });
    hub.on("Close", [](Call& call, Text id) { return call.clients().connection(id).close("go away"); });
    hub.on("Ask", [](Call& call, Text id, int number) {
        try {
            return call.clients().connection(id).invoke<int>("question", number).get();
        } catch (const Error& error) {
            throw HubError{error.what()};
        }
    });
    hub.on_connect([](Call& call) {
        if (call.request().query("refuse")) {
            throw HubError{"not you"};
        }
        call.clients().caller().send("welcome");
    });
    hub.on_disconnect(
        [](Call& call, Text fault) { call.clients().group("watchers").send("left", call.connection_id(), fault); });
}

}  // namespace

int main(int count, char** arguments) try {
    std::map<std::string, std::string> given;
    for (const std::string& word : Names{arguments + 3, arguments + count}) {
        given[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
    const auto log = [](LogLevel /*level*/, std::string_view message) { std::cerr << std::string{message} + '\n'; };
    ServerOptions options{
        .listen = arguments[2],
        .certificate_file = given["certificate"],
        .key_file = given["key"],
        .auth = {given["secret"], given["public_key"], given["jwks"], given["audience"], given["issuer"]},
        .origins = {"https://Shop.example:443/"},
        .api_key = given["api_key"],
        .logger = log};
    HubOptions hub_options{.anonymous = given.contains("anonymous")};
    if (given.contains("hook")) {
        options.auth.hook = [](const Request& request) {
            const auto name = request.header("X-User");
            return name ? std::optional{User{std::string{*name}}} : std::nullopt;
        };
    }
    if (given.contains("shards")) {
        hub_options.backplane.shards = std::stoi(given["shards"]);
    }
    if (given.contains("tight")) {
        options.limits = {
            .connections = 40, .negotiations = 5, .buffered_bytes = 1 << 20, .request_time = 1s, .method_threads = 4};
        hub_options.limits = {.message_bytes = 2000, .nesting = 8, .client_bytes = 1 << 20, .streams = 2, .groups = 2};
        hub_options.times = {
            .handshake = 500ms, .keep_alive = 300ms, .disconnect = 2s, .poll = 500ms, .acknowledgement = 1s};
        hub_options.buffer.patience = 500ms;
    }
    Server server{options};
    Hub& hub = server.hub("test", Database{arguments[1], {.logger = log}}, hub_options);
    add_calls(hub);
    add_streams(hub);
    add_sends(hub);
    if (given.contains("files")) {
        server.files("/static", given["files"]);
    }
    std::cerr << "listening on " + server.url() + '\n';
    server.run();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

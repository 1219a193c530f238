// A hub with tokens, groups, streams in both directions and a client's result.
#include <rowcast/server.hpp>

#include <iostream>

struct Post {
    std::string author;
    std::string text;
};
BOOST_DESCRIBE_STRUCT(Post, (), (author, text))

int main(int count, char** arguments) try {
    if (count != 4) {
        std::cerr << "Usage: rooms DB PORT JWT_SECRET\n";
        return 2;
    }
    const rowcast::Database db{arguments[1]};
    rowcast::Server server{{.listen = arguments[2], .auth = {.jwt_secret = arguments[3]}}};
    using rowcast::Call;

    auto& hub = server.hub("rooms", db);
    hub.on_connect([](Call& call) { call.join("lobby"); });
    hub.on("Say", [](Call& call, const std::string& room, const std::string& text) {
        call.clients().others_in_group(room).send("said", Post{call.user().id, text});
    });
    hub.on(
        "Move",
        [](Call& call, const std::string& id, const std::string& room) {
            return call.clients().connection(id).join(room);
        },
        [](const Call& call) { return call.user().has("role", "moderator"); });
    hub.on("Count", [](const rowcast::Writer<int>& out, int last) -> rowcast::Pending<> {
        for (int number = 1; number <= last; ++number) {
            co_await out.write(number);
        }
    });
    hub.on("Sum", [](const rowcast::Upload<double>& numbers) {
        double sum = 0;
        while (const auto number = numbers.next().get()) {
            sum += *number;
        }
        return sum;
    });
    hub.on("Ask", [](Call& call, const std::string& id) {
        return call.clients().connection(id).invoke<bool>("confirm", "Ready?");
    });

    std::cerr << "listening on " + server.url() + '\n';
    server.run();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

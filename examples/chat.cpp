// A chat room. Start it twice on one database, with two ports, and both act as one hub.
#include <rowcast/server.hpp>

#include <iostream>

// The page speaks the protocol by hand, to need no download. In an application, use @microsoft/signalr.
constexpr const char* page = R"html(<!doctype html>
<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Chat</title>
<body style="font: 1rem system-ui; max-width: 32rem; margin: 2rem auto; padding: 0 1rem">
<h1>Chat</h1><ul id="log"></ul>
<form id="form"><input id="text" aria-label="Message" autofocus required> <button>Send</button></form>
<script>
let socket;
const send = (message) => socket.send(JSON.stringify(message) + "\x1e");
function connect() {
  socket = new WebSocket(location.origin.replace("http", "ws") + "/hubs/chat");
  socket.onopen = () => send({ protocol: "json", version: 1 });
  socket.onclose = () => setTimeout(connect, 1000);
  socket.onmessage = ({ data }) => {
    for (const message of data.split("\x1e").slice(0, -1).map((text) => JSON.parse(text))) {
      if (message.target === "message") log.appendChild(document.createElement("li")).textContent = message.arguments[0];
    }
  };
}
form.onsubmit = (event) => {
  event.preventDefault();
  send({ type: 1, target: "Broadcast", arguments: [text.value] });
  form.reset();
};
connect();
</script>)html";

int main(int count, char** arguments) try {
    if (count != 3) {
        std::cerr << "Usage: chat DB PORT\n";
        return 2;
    }
    const auto log = [](rowcast::LogLevel level, std::string_view message) {
        if (level != rowcast::LogLevel::debug) {
            std::cerr << std::string{message} + '\n';
        }
    };
    const rowcast::Database db{arguments[1], {.logger = log}};

    rowcast::Server server{{.listen = std::string{"127.0.0.1:"} + arguments[2], .logger = log}};
    auto& chat = server.hub("chat", db);
    chat.on("Broadcast",
            [](rowcast::Call& call, const std::string& text) { call.clients().all().send("message", text); });
    chat.on("Echo", [](std::string text) { return text; });
    server.page("/", page);
    std::cerr << "listening on " + server.url() + '\n';
    server.run();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

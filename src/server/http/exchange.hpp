#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "rowcast/user.hpp"

namespace rowcast::hub {
class Connection;
}

namespace rowcast::server {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Response {
    int status = 200;
    std::string body{};
    std::string type = "text/plain; charset=utf-8";
    Headers headers{};
};

/// What a client asked for.
struct Question {
    std::string method{};
    /// The path as it was sent, and its decoded segments without the empty ones.
    std::string raw_path{};
    std::vector<std::string> path{};
    Request request{};
    std::string body{};
    bool wants_websocket = false;
    /// These go into whatever the reply is.
    Headers reply_headers{};
};

/// One HTTP request, which gets exactly one of the three replies. They may be given from any thread.
class Exchange : public Question {
public:
    virtual ~Exchange() = default;

    /// `lost` is called if the reply cannot be written.
    virtual void respond(Response response, std::function<void()> lost) = 0;
    void respond(Response response) { respond(std::move(response), {}); }
    /// These make the socket the connection's transport.
    virtual void open_websocket(std::shared_ptr<hub::Connection> connection) = 0;
    virtual void open_event_stream(std::shared_ptr<hub::Connection> connection) = 0;

    /// Runs a short task on the socket's thread.
    virtual void post(std::function<void()> task) = 0;
};

using Handler = std::function<void(const std::shared_ptr<Exchange>&)>;

}  // namespace rowcast::server

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace rowcast::bench {

enum class Dialect : std::uint8_t { json, messagepack, event_stream, socket_io };

/// Many clients on one thread, which cost far less than a server does. Client N connects as `?user=N`.
class Crowd {
public:
    /// Gets each whole message, without its framing.
    using Take = std::function<void(std::size_t client, std::string_view message)>;

    /// `hub` is a name below /hubs/. With `anonymous`, no client names a user.
    Crowd(const std::string& url, std::string hub, std::size_t count, Dialect dialect = Dialect::json,
          bool anonymous = false);

    /// Sends one message of the JSON protocol, or of Socket.IO's.
    void send(std::size_t client, std::string_view message);
    void call(std::size_t client, std::string_view method, std::string_view arguments);
    /// Reads what has come, waiting up to `wait` for the first of it. Throws if a client was closed.
    void read(const Take& take, Duration wait);
    [[nodiscard]] std::size_t size() const { return members_.size(); }

private:
    struct Member {
        Descriptor socket;
        std::string header{};
        std::size_t frame_left = 0;
        std::string partial{};
    };

    void join(const std::string& query);
    void unframe(std::size_t client, std::string_view bytes, const Take& take);
    void split(std::size_t client, std::string_view bytes, const Take& take);

    int port_;
    std::string hub_;
    Dialect dialect_;
    Descriptor events_;
    std::vector<Member> members_;
    std::vector<char> buffer_ = std::vector<char>(256 << 10);
};

}  // namespace rowcast::bench

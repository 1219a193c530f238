#include "crowd.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "hub/protocol/message.hpp"

namespace rowcast::bench {
namespace {

Descriptor dial(int port) {
    Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        throw std::runtime_error("cannot connect; is the limit of open files high enough?");
    }
    return socket;
}

void put(const Descriptor& socket, std::string_view bytes) {
    if (::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
        throw std::runtime_error("cannot write to the server");
    }
}

/// Reads up to and including `end`, and no further.
std::string get(const Descriptor& socket, std::string_view end) {
    std::string text;
    for (std::array<char, 2048> peeked{}; !text.ends_with(end);) {
        const auto size = ::recv(socket.get(), peeked.data(), peeked.size(), MSG_PEEK);
        if (size <= 0) {
            throw std::runtime_error("the server closed a connection: " + text);
        }
        const std::size_t before = text.size();
        text.append(peeked.data(), static_cast<std::size_t>(size));
        text.resize(std::min(text.find(end), text.size() - std::min(text.size(), end.size())) +
                    std::min(text.size(), end.size()));
        ::recv(socket.get(), peeked.data(), text.size() - before, 0);
    }
    return text;
}

/// The length of a WebSocket frame's payload, once its header is whole.
std::optional<std::size_t> payload_length(std::string_view header) {
    if (header.size() < 2) {
        return std::nullopt;
    }
    const std::size_t first = static_cast<unsigned char>(header[1]);
    std::size_t length = first < 126 ? first : 0;
    for (const char byte : header.substr(2)) {
        length = (length << 8U) | static_cast<unsigned char>(byte);
    }
    return first < 126 || header.size() == (first == 126 ? 4U : 10U) ? std::optional{length} : std::nullopt;
}

}  // namespace

Crowd::Crowd(const std::string& url, std::string hub, std::size_t count, Dialect dialect, bool anonymous)
    : port_(std::stoi(url.substr(url.rfind(':') + 1))),
      hub_(std::move(hub)),
      dialect_(dialect),
      events_(::epoll_create1(EPOLL_CLOEXEC)) {
    while (members_.size() < count) {
        join(anonymous ? "a=b" : fmt::format("user={}", members_.size()));
        epoll_event event{EPOLLIN, {.u64 = members_.size() - 1}};
        ::epoll_ctl(events_.get(), EPOLL_CTL_ADD, members_.back().socket.get(), &event);
    }
}

void Crowd::join(const std::string& query) {
    const Descriptor& socket = members_.emplace_back(Member{dial(port_)}).socket;
    const std::string greeting =
        fmt::format(R"({{"protocol":"{}","version":1}})", dialect_ == Dialect::messagepack ? "messagepack" : "json");
    if (dialect_ == Dialect::event_stream) {
        const Descriptor side = dial(port_);
        put(side, fmt::format(
                      "POST /hubs/{}/negotiate?negotiateVersion=1&{} HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n",
                      hub_, query));
        get(side, R"("connectionToken":")");
        const std::string token = get(side, "\"");
        const std::string target =
            fmt::format("/hubs/{}?{}&id={} HTTP/1.1\r\nHost: a\r\n", hub_, query, token.substr(0, token.size() - 1));
        put(socket, "GET " + target + "Accept: text/event-stream\r\n\r\n");
        get(socket, "\r\n\r\n");
        put(side, fmt::format("POST {}Content-Length: {}\r\n\r\n{}\x1E", target, greeting.size() + 1, greeting));
        get(socket, "\x1E");
        return;
    }
    const std::string path =
        dialect_ == Dialect::socket_io ? "/socket.io/?EIO=4&transport=websocket&" : "/hubs/" + hub_ + "?";
    put(socket, "GET " + path + query +
                    " HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");
    get(socket, "\r\n\r\n");
    if (dialect_ == Dialect::socket_io) {
        get(socket, "}");
    }
    send(members_.size() - 1, dialect_ == Dialect::socket_io ? "40" : greeting);
    get(socket, dialect_ == Dialect::socket_io ? "}" : "\x1E");
}

void Crowd::send(std::size_t client, std::string_view message) {
    const std::string payload = std::string{message} + (dialect_ == Dialect::socket_io ? "" : "\x1E");
    std::string frame{"\x81"};
    if (payload.size() < 126) {
        frame += static_cast<char>(payload.size() | 0x80U);
    } else {
        frame += {'\xFE', static_cast<char>(payload.size() >> 8U), static_cast<char>(payload.size())};
    }
    put(members_.at(client).socket, frame.append(4, '\0') + payload);
}

void Crowd::call(std::size_t client, std::string_view method, std::string_view arguments) {
    send(client, dialect_ == Dialect::socket_io
                     ? fmt::format(R"(42["{}",{}])", method, arguments)
                     : fmt::format(R"({{"type":1,"target":"{}","arguments":[{}]}})", method, arguments));
}

void Crowd::read(const Take& take, Duration wait) {
    std::array<epoll_event, 256> events{};
    const int count = ::epoll_wait(events_.get(), events.data(), events.size(), static_cast<int>(wait / 1ms));
    for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)))) {
        const std::size_t client = event.data.u64;
        const auto size = ::read(members_[client].socket.get(), buffer_.data(), buffer_.size());
        if (size <= 0) {
            throw std::runtime_error("the server closed a connection");
        }
        const std::string_view bytes{buffer_.data(), static_cast<std::size_t>(size)};
        dialect_ == Dialect::event_stream ? split(client, bytes, take) : unframe(client, bytes, take);
    }
}

void Crowd::unframe(std::size_t client, std::string_view bytes, const Take& take) {
    Member& member = members_[client];
    while (!bytes.empty()) {
        if (member.frame_left == 0) {
            member.header += std::exchange(bytes, bytes.substr(1)).front();
            if (const auto length = payload_length(member.header)) {
                member.frame_left = *length;
                member.header.clear();
            }
            continue;
        }
        const std::string_view piece = bytes.substr(0, member.frame_left);
        bytes.remove_prefix(piece.size());
        member.frame_left -= piece.size();
        split(client, piece, take);
        if (dialect_ == Dialect::socket_io && member.frame_left == 0) {
            split(client, "\x1E", take);
        }
    }
}

void Crowd::split(std::size_t client, std::string_view bytes, const Take& take) {
    const hub::Codec& codec = dialect_ == Dialect::messagepack ? hub::msgpack_codec() : hub::json_codec();
    std::string& partial = members_[client].partial;
    // A message that began earlier is completed in small steps, so that the rest need not be copied.
    while (!partial.empty() && !bytes.empty()) {
        const std::size_t before = partial.size();
        partial += bytes.substr(0, std::max<std::size_t>(before, 256));
        const auto [message, length] = codec.cut(partial, before);
        bytes.remove_prefix((message ? length : partial.size()) - before);
        if (message) {
            take(client, *message);
            partial.clear();
        }
    }
    for (auto cut = codec.cut(bytes, 0); cut.message; cut = codec.cut(bytes, 0)) {
        take(client, *cut.message);
        bytes.remove_prefix(cut.length);
    }
    partial += bytes;
}

}  // namespace rowcast::bench

#include "support/network.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <random>
#include <stdexcept>
#include <vector>

namespace rowcast::testing {
namespace {

sockaddr_in loopback(int port) {
    return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

Descriptor listen_anywhere(int& port) {
    Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket.get(), generic, size) != 0 || ::listen(socket.get(), 64) != 0 ||
        ::getsockname(socket.get(), generic, &size) != 0) {
        throw std::runtime_error("cannot listen on loopback");
    }
    port = ntohs(address.sin_port);
    return socket;
}

Descriptor connect_to(int port) {
    Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const sockaddr_in address = loopback(port);
    return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? std::move(socket)
                                                                                                     : Descriptor{};
}

bool pass_on(int from, int to) {
    std::array<char, 16384> block{};
    const int on = 1;
    ::setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const ssize_t size = ::read(from, block.data(), block.size());
    return size > 0 && ::send(to, block.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL) == size;
}

}  // namespace

int free_port() {
    // Below the range from which the kernel takes clients' ports, so that none takes this one before its server does.
    for (std::random_device random;;) {
        const auto port = static_cast<std::uint16_t>(10'000 + (random() % 22'000));
        const Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
        const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
        if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
            return port;
        }
    }
}

void await_port(int port) {
    for (const Instant deadline = Clock::now() + 60s; !connect_to(port); std::this_thread::sleep_for(10ms)) {
        if (Clock::now() > deadline) {
            throw std::runtime_error("the server did not start");
        }
    }
}

Proxy::Proxy(int target_port)
    : target_port_(target_port),
      listener_(listen_anywhere(port_)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Proxy::work(const std::stop_token& stop) {
    struct Link {
        Descriptor client;
        Descriptor server;
        int freezes;
    };
    std::vector<Link> links;
    while (!stop.stop_requested()) {
        std::erase_if(links, [this](const Link& link) { return down_ || !link.server; });
        std::vector<pollfd> ready{{listener_.get(), POLLIN, 0}};
        for (const Link& link : links) {
            const bool frozen = link.freezes != freezes_;
            ready.push_back({frozen ? -1 : link.client.get(), POLLIN, 0});
            ready.push_back({frozen ? -1 : link.server.get(), POLLIN, 0});
        }
        wait_until(ready, Clock::now() + 10ms);
        for (std::size_t index = 1; index < ready.size(); ++index) {
            Link& link = links[(index - 1) / 2];
            const int other = index % 2 == 1 ? link.server.get() : link.client.get();
            if (ready[index].revents != 0 && link.server &&
                (--packets_to_cut_ == 0 || !pass_on(ready[index].fd, other))) {
                link.server = Descriptor{};
            }
        }
        if (ready.front().revents != 0) {
            links.push_back({Descriptor{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)},
                             connect_to(target_port_), freezes_});
        }
    }
}

}  // namespace rowcast::testing

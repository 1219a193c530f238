#pragma once

#include <functional>
#include <memory>
#include <string>

#include "rowcast/server.hpp"
#include "server/http/exchange.hpp"

namespace rowcast::server {

/// Throws Error unless the address is well-formed and the certificate can be used.
void check_listening(const ServerOptions& options);

/// A port, and the loops that its sockets run on.
class Listener {
public:
    /// Binds, and throws Error if it cannot. `options` must outlive it.
    Listener(const ServerOptions& options, Handler handler);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();

    [[nodiscard]] int port() const;
    [[nodiscard]] std::string url() const;
    [[nodiscard]] bool is_on_loopback() const;

    void start();
    /// Calls `notice` on a loop, at the first SIGINT or SIGTERM.
    void on_signal(std::function<void()> notice);
    /// Returns when each loop has run what was posted to it before. Not from a loop.
    void catch_up();
    /// Frees the port; the sockets that are open go on.
    void stop_accepting();
    /// Ends the loops. Their sockets close when this is destroyed.
    void stop();

private:
    struct State;

    std::unique_ptr<State> state_;
};

}  // namespace rowcast::server

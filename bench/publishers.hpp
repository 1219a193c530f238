#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/brokers.hpp"

namespace rowcast::bench {

/// Sends to a broker's topic `events` with its client library alone, and with a relay's guarantees and headers.
class LibraryPublisher {
public:
    static std::unique_ptr<LibraryPublisher> make(const std::string& kind, const testing::Broker& broker);

    virtual ~LibraryPublisher() = default;

    /// Returns without waiting for an answer, if the library can.
    virtual void send(std::string_view body) = 0;
    /// Returns once all that was sent is confirmed.
    virtual void confirm() = 0;
    /// The library's best way to do both.
    virtual void send_confirmed(std::string_view body) {
        send(body);
        confirm();
    }
};

}  // namespace rowcast::bench

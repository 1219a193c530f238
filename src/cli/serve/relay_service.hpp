#pragma once

#include "cli/serve/service.hpp"

namespace rowcast::cli {

/// Runs a `[[relay]]`, and logs what happens to it.
class RelayService final : public Service {
public:
    RelayService(const ServiceContext& context, const RelayConfig& config);

    [[nodiscard]] std::string name() const override { return name_; }
    [[nodiscard]] Status state() const { return status().state; }
    [[nodiscard]] RelayStatus status() const { return relay_.status(); }

    void check() override { relay_.check(); }
    void start(const std::stop_token& stop) override { relay_.start(stop); }
    void request_stop() override { relay_.request_stop(); }
    void wait() override { relay_.wait(); }

private:
    RelayOptions with_logging(RelayOptions options, const ServiceContext& context);

    const std::string name_;
    std::atomic<Status> last_state_ = Status::stopped;
    Relay relay_;
};

}  // namespace rowcast::cli

#include "rowcast/relay.hpp"

#include "relay/relay_job.hpp"

namespace rowcast {

Relay::Relay(const Database& db, RelayOptions options) : job_(std::make_unique<RelayJob>(db, std::move(options))) {}

Relay::Relay(Relay&&) noexcept = default;
Relay& Relay::operator=(Relay&&) noexcept = default;
Relay::~Relay() = default;

void Relay::check() const {
    if (job_) {
        job_->check();
    }
}

void Relay::start(const std::stop_token& cancel) {
    if (job_) {
        job_->start(cancel);
    }
}

void Relay::request_stop() {
    if (job_) {
        job_->request_stop();
    }
}

void Relay::stop() {
    request_stop();
    wait();
}

void Relay::wait() const {
    if (job_) {
        job_->wait();
    }
}

RelayStatus Relay::status() const {
    return job_ ? job_->status() : RelayStatus{};
}

Relay relay(const Database& db, RelayOptions options) {
    Relay made{db, std::move(options)};
    made.start();
    return made;
}

}  // namespace rowcast

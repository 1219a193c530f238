#include "cli/serve/run_services.hpp"

#include <future>
#include <thread>

#include "base/errors.hpp"

namespace rowcast::cli {
namespace {

/// Takes the services through the steps of their start.
struct Starter {
    Supervisor& supervisor;
    ServerLog& log;
    std::stop_token stop;

    /// Returns whether the step was done.
    bool persist(const Service& service, const std::function<void()>& step) const try {
        for (Backoff backoff{100ms, 2s}; !stop.stop_requested(); pause(backoff.next(), stop)) {
            try {
                step();
                return true;
            } catch (const Error& error) {
                if (!error.retryable()) {
                    throw;
                }
                log.write(LogLevel::warning, service.name(), fmt::format("Waiting for the database. {}", error.what()));
            }
        }
        return false;
    } catch (const Stopped&) {
        return false;
    } catch (...) {
        const Error error = current_error();
        log.error(service.name(), error.what());
        supervisor.finish(error.kind() == ErrorKind::input ? 2 : 1);
        return false;
    }

    void run(const Services& services) const {
        for (const auto step : {&Service::check, &Service::prepare}) {
            for (const auto& service : services) {
                if (!persist(*service, [&] { std::invoke(step, *service); })) {
                    return;
                }
            }
        }
        // Side by side, as one may have to wait for an application's open transaction.
        std::vector<std::future<bool>> starts;
        for (const auto& service : services) {
            starts.push_back(
                std::async(std::launch::async, [&] { return persist(*service, [&] { service->start(stop); }); }));
        }
        if (std::ranges::all_of(starts, [](auto& start) { return start.get(); }) && !stop.stop_requested()) {
            log.write(LogLevel::info, "", "ready");
        }
    }
};

}  // namespace

int run_services(const Services& services, Supervisor& supervisor, ServerLog& log) {
    std::jthread starter{[&](const std::stop_token& stop) { Starter{supervisor, log, stop}.run(services); }};
    return supervisor.run([&] {
        starter.request_stop();
        starter.join();
        std::ranges::for_each(services, &Service::request_stop);
        std::ranges::for_each(services, &Service::wait);
    });
}

}  // namespace rowcast::cli

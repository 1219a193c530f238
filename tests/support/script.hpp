#pragma once

#include <functional>
#include <map>
#include <memory>

#include "support/process.hpp"

namespace rowcast::testing {

/// A program that serves HTTP, and has said so with "listening on URL". Its log goes to a file.
class WebServer {
public:
    explicit WebServer(const Words& command, Launch launch = {});

    [[nodiscard]] const std::string& url() const { return url_; }
    [[nodiscard]] std::string port() const { return url_.substr(url_.rfind(':') + 1); }
    [[nodiscard]] std::string log() const { return read_file(*folder_ / "log"); }
    Process& process() { return *process_; }

private:
    std::unique_ptr<Scratch> folder_ = std::make_unique<Scratch>();
    std::unique_ptr<Process> process_;
    std::string url_;
};

/// What a script may ask its test to do, by name. Each takes an argument and gives an answer.
using Actions = std::map<std::string, std::function<std::string(const std::string&)>>;

/// An action with no argument and no answer.
inline auto doing(std::function<void()> action) {
    return [action = std::move(action)](const std::string& /*argument*/) {
        action();
        return std::string{};
    };
}

/// Runs a scenario of a script below tests/. Throws, with its messages, unless it passes.
void run_script(const std::string& script, const std::string& scenario, const Words& urls, const Actions& actions = {},
                const Launch& launch = {});

}  // namespace rowcast::testing

#include "support/script.hpp"

#include <csignal>
#include <stdexcept>
#include <thread>

namespace rowcast::testing {

WebServer::WebServer(const Words& command, Launch launch) {
    launch.error_file = *folder_ / "log";
    write_file(launch.error_file, "");
    process_ = std::make_unique<Process>(command, launch);
    constexpr std::string_view sign = "listening on ";
    for (const Instant deadline = Clock::now() + Process::patience; url_.empty(); std::this_thread::sleep_for(10ms)) {
        const std::string text = log();
        const std::size_t start = text.find(sign);
        const std::size_t end = start == std::string::npos ? start : text.find_first_of(" \"\n", start + sign.size());
        if (end != std::string::npos) {
            url_ = text.substr(start + sign.size(), end - start - sign.size());
        } else if (Clock::now() > deadline || process_->has_ended()) {
            throw std::runtime_error("the server did not start: " + log());
        }
    }
}

void run_script(const std::string& script, const std::string& scenario, const Words& urls, const Actions& actions,
                const Launch& launch) {
    Words command{"node", ROWCAST_SOURCE "/tests/" + script, scenario};
    command.insert(command.end(), urls.begin(), urls.end());
    Process node{command, launch};
    while (const auto line = node.try_line(Process::patience * 3)) {
        const std::string action = line->substr(0, line->find(' '));
        if (action == "passed") {
            return;
        }
        if (!actions.contains(action)) {
            throw std::runtime_error("the script printed: " + *line);
        }
        node.write(actions.at(action)(line->substr(action.size() + 1)) + "\n");
    }
    throw std::runtime_error(scenario + " failed: " + node.stop(SIGKILL).errors.substr(0, 4000));
}

}  // namespace rowcast::testing

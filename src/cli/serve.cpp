#include "base/errors.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/serve/feed_service.hpp"
#include "cli/serve/relay_service.hpp"
#include "cli/serve/run_services.hpp"
#include "cli/serve/server_service.hpp"

namespace rowcast::cli {
namespace {

Services make_services(const Config& config, const ServiceContext& context) {
    Services services;
    for (const FeedConfig& feed : config.feeds) {
        services.push_back(std::make_shared<FeedService>(context, feed));
    }
    ServerService::Relays relays;
    for (const RelayConfig& relay : config.relays) {
        services.push_back(relays.emplace_back(std::make_shared<RelayService>(context, relay)));
    }
    if (config.server) {
        services.insert(services.begin(), std::make_shared<ServerService>(context, *config.server, relays));
    }
    return services;
}

}  // namespace

int serve(const std::string& config_file, bool only_check) {
    Config config = read_config(config_file);
    Supervisor supervisor{Supervisor::Output::unused};
    ServerLog log{config.log_format, config.log_level};
    config.database.options.logger = [&log](LogLevel level, std::string_view message) {
        log.write(level, "", message);
    };
    std::unique_ptr<Exporter> exporter;
#ifdef ROWCAST_WITH_OPENTELEMETRY
    exporter = start_exporter(config.server.has_value(), [&log](LogLevel level, std::string_view message) {
        log.write(level, "telemetry", message);
    });
#endif
    const Database db =
        at_place(config.database.place, [&] { return Database{config.database.url, config.database.options}; });
    const Services services = make_services(config, {db, log, [&supervisor] { supervisor.finish(1); }, exporter.get()});
    if (services.empty()) {
        fail(ErrorKind::input, "{} has nothing to run. Add a [[relay]], a [[hub]] or a [[live]] table.", config_file);
    }
    if (only_check) {
        say(fmt::format("{} is valid: {}.", config_file, join(services, ", ", &Service::name)));
        return 0;
    }
    return run_services(services, supervisor, log);
}

}  // namespace rowcast::cli

#include "cli/serve/server_service.hpp"

#include <sys/resource.h>

#include <fstream>
#include <sstream>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "feed/runtime.hpp"
#include "hub/upstream.hpp"
#include "live/view.hpp"
#include "server/console.hpp"

namespace rowcast::cli {
namespace {

/// Makes `/readyz` depend on the relays. One that stands by is ready.
class RelayReadiness final : public server::Core::Part {
public:
    explicit RelayReadiness(ServerService::Relays relays) : relays_(std::move(relays)) {}

    void start(const std::stop_token& /*stop*/) override {}
    void stop() override {}

    [[nodiscard]] std::string hindrance() const override {
        const auto is_ready = [](const auto& relay) {
            return relay->state() == Status::live || relay->state() == Status::standby;
        };
        return std::ranges::all_of(relays_, is_ready) ? "" : "A relay waits for the database.";
    }

private:
    ServerService::Relays relays_;
};

std::string describe_relay(const std::shared_ptr<RelayService>& relay) {
    const RelayStatus status = relay->status();
    return json::Object{}
        .text("name", relay->name().substr(relay->name().find(' ') + 1))
        .text("state", to_string(status.state))
        .flag("stalled", status.stalled)
        .number("delivered", status.delivered)
        .number("errors", status.errors)
        .text("last_error", status.last_error)
        .str();
}

/// `public_key` is the key itself, or its file.
std::string key_text(const std::string& given) {
    if (given.empty() || given.find("-----BEGIN") != std::string::npos) {
        return given;
    }
    std::ostringstream text;
    if (!(text << std::ifstream{given}.rdbuf())) {
        fail(ErrorKind::input, "public_key is neither PEM text nor a file that can be read.");
    }
    return text.str();
}

void raise_open_files_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        ::setrlimit(RLIMIT_NOFILE, &limit);
    }
}

}  // namespace

ServerService::ServerService(const ServiceContext& context, ServerConfig config, Relays relays)
    : context_(context), config_(std::move(config)), relays_(std::move(relays)) {
    config_.options.logger = [&log = context.log](LogLevel level, std::string_view message) {
        log.write(level, "server", message);
    };
    check_options();
    const AuthOptions& auth = config_.options.auth;
    for (const LiveConfig& table : config_.live) {
        const bool checks_users = !auth.jwt_secret.empty() || !auth.public_key.empty() || !auth.jwks_url.empty();
        at_place(table.place, [&] { live::check_live(table.name, table.options, checks_users); });
    }
    for (HubConfig& hub : config_.hubs) {
        at_place(hub.place, [&] {
            hub_feeds(hub.name, hub.options.backplane);
            hub::check_options(hub.options);
            if (!hub.upstream.empty() || !hub.upstream_secret.empty()) {
                const hub::Upstream upstream{hub.name, hub.upstream, hub.upstream_secret};
            }
            if (hub.database) {
                hub.database->options.logger = config_.options.logger;
            }
            databases_.push_back(hub.database ? Database{hub.database->url, hub.database->options} : context.db);
        });
    }
}

/// Each group of options by itself, so that an error has its line.
void ServerService::check_options() {
    ServerOptions& all = config_.options;
    const auto check = [&](const char* key, const ServerOptions& some) {
        at_place(config_.places.at(key), [&] { server::check_options(some); });
    };
    all.auth.public_key = at_place(config_.places.at("auth"), [&] { return key_text(all.auth.public_key); });
    check("listen", {.listen = all.listen, .threads = all.threads});
    check("tls", {.certificate_file = all.certificate_file, .key_file = all.key_file});
    check("auth", {.auth = all.auth});
    check("origins", {.origins = all.origins});
    check("api", {.api_key = all.api_key});
    check("limits", {.limits = all.limits, .live_limits = all.live_limits});
    check("live_hub", {.live_hub = all.live_hub});
    if (!config_.admin_token.empty()) {
        at_place(config_.places.at("console"), [&] { server::check_admin_token(config_.admin_token); });
    }
    if (std::error_code error; !config_.files.empty() && !std::filesystem::is_directory(config_.files, error)) {
        fail(ErrorKind::input, "{}: There is no folder '{}' to serve files from.", config_.places.at("files"),
             config_.files);
    }
}

/// The labels name tables and readers, so by default only this machine may ask.
server::Response ServerService::scrape(const server::Question& question) {
    const Request& request = question.request;
    const bool has_token = !config_.metrics_token.empty();
    const bool is_local = server_->core().listener().is_on_loopback() && !request.header("X-Forwarded-For") &&
                          !request.header("Forwarded");
    if (has_token ? !same_secret(server::bearer_token(request), config_.metrics_token)
                  : !is_local && !config_.anonymous_metrics) {
        return has_token ? server::unauthorized()
                         : server::Response{403, "Set `token`, or anonymous = true, under [metrics].\n"};
    }
    return {200, context_.exporter->scrape(), "text/plain; version=0.0.4; charset=utf-8"};
}

void ServerService::check() {
    if (!server_) {
        raise_open_files_limit();
        server::Core& core = server_.emplace(config_.options).core();
        core.add_part(std::make_shared<RelayReadiness>(relays_));
        if (!config_.files.empty()) {
            server_->files("/", config_.files);
        }
        if (!config_.admin_token.empty()) {
            mount_console(core, {context_.db, config_.admin_token,
                                 [this] { return "[" + join(relays_, ",", describe_relay) + "]"; }});
        }
        if (context_.exporter != nullptr) {
            core.add_route("/metrics",
                           [this](const server::Question& question, auto /*rest*/) { return scrape(question); });
        }
        core.open_port();
        context_.log.write(LogLevel::info, name(), "starting; /healthz answers at " + server_->url());
        if (relays_.empty() && config_.hubs.empty() && config_.live.empty() && config_.admin_token.empty()) {
            context_.log.write(LogLevel::warning, name(),
                               "The file has no [[relay]], [[hub]] or [[live]] table, so the database is not used.");
        }
    }
    for (; added_tables_ < config_.live.size(); ++added_tables_) {
        const LiveConfig& table = config_.live[added_tables_];
        at_place(table.place, [&] { server_->live(table.name, context_.db, table.options); });
    }
}

void ServerService::start(const std::stop_token& stop) {
    for (; added_hubs_ < config_.hubs.size(); ++added_hubs_) {
        const HubConfig& config = config_.hubs[added_hubs_];
        // A hub would wait for its database by itself, but `ready` must not be logged before it has.
        databases_[added_hubs_].runtime().pool().with(is_installed);
        Hub* hub =
            at_place(config.place, [&] { return &server_->hub(config.name, databases_[added_hubs_], config.options); });
        if (!config.upstream.empty()) {
            hub->forward_to(config.upstream, config.upstream_secret);
        }
    }
    server_->core().start(stop);
    context_.log.write(LogLevel::info, name(), "listening on " + server_->url());
}

void ServerService::wait() {
    if (server_) {
        server_->stop();
    }
}

}  // namespace rowcast::cli

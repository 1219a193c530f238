#pragma once

#include "cli/serve/relay_service.hpp"
#include "rowcast/server.hpp"
#include "server/http/exchange.hpp"

namespace rowcast::cli {

/// Runs the port, with its hubs, live tables, files and console. It must be the first service, so that `/healthz`
/// answers while the others wait for the database.
class ServerService final : public Service {
public:
    using Relays = std::vector<std::shared_ptr<RelayService>>;

    ServerService(const ServiceContext& context, ServerConfig config, Relays relays);

    [[nodiscard]] std::string name() const override { return "server"; }

    void check() override;
    void start(const std::stop_token& stop) override;
    void wait() override;

private:
    void check_options();
    server::Response scrape(const server::Question& question);

    const ServiceContext context_;
    ServerConfig config_;
    const Relays relays_;
    /// One for each hub.
    std::vector<Database> databases_;
    std::optional<Server> server_;
    /// How far a step that is tried again has come.
    std::size_t added_tables_ = 0;
    std::size_t added_hubs_ = 0;
};

}  // namespace rowcast::cli

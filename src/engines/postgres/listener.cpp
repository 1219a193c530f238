#include <array>
#include <map>

#include "base/errors.hpp"
#include "engines/postgres/connection.hpp"
#include "engines/postgres/engine.hpp"

namespace rowcast::postgres {
namespace {

class PostgresListener final : public Listener {
public:
    explicit PostgresListener(const PostgresEngine& engine)
        : engine_(engine),
          connection_(engine.options().listen.empty() ? engine.address() : engine.options().listen,
                      engine.options().timeout),
          probe_channel_("rowcast probe " + engine.process()) {
        // In transaction mode a LISTEN would stay behind on a connection that the pooler lends to others.
        if (connection_.behind_pooler() && engine.options().listen.empty() && engine.options().wake != Wake::notify) {
            fail(ErrorKind::database,
                 "The connection goes through a pooler, which may lose notifications. For lower latency, give a "
                 "direct connection string with --listen.");
        }
        if (!connection_.behind_pooler()) {
            // A frozen listener must not hold back the server's notification queue for long.
            connection_.script("SET tcp_user_timeout = '60s'; SET idle_session_timeout = 0");
        }
        connection_.script("LISTEN " + engine.identifier(probe_channel_));
    }

    void follow(std::span<const Followed> feeds) override {
        std::map<std::string, std::vector<std::string>> wanted;
        for (const auto& [feed, channel] : feeds) {
            wanted[channel.empty() ? engine_.channel(feed) : channel].push_back(feed.name());
        }
        std::string script;
        for (const auto& [channel, names] : wanted) {
            if (feeds_.erase(channel) == 0) {
                script += fmt::format("LISTEN {};", engine_.identifier(channel));
            }
        }
        for (const auto& [channel, names] : feeds_) {
            script += fmt::format("UNLISTEN {};", engine_.identifier(channel));
        }
        feeds_ = std::move(wanted);
        connection_.script(script);
    }

    void probe(Session& sender) override {
        proven_ = false;
        sender.query("SELECT pg_notify($1, '')", {probe_channel_});
    }

    [[nodiscard]] bool proven() const override { return proven_; }

    std::vector<std::string> wait(Instant deadline, const Doorbell& interrupt) override {
        std::vector<std::string> woken;
        if (!collect(woken)) {
            std::array descriptors{pollfd{PQsocket(connection_.get()), POLLIN, 0},
                                   pollfd{interrupt.descriptor(), POLLIN, 0}};
            wait_until(descriptors, deadline);
            if (PQconsumeInput(connection_.get()) == 0) {
                fail(ErrorKind::connection, "Lost the connection that listens for notifications.");
            }
            collect(woken);
        }
        return woken;
    }

private:
    /// Returns whether any notification had arrived.
    bool collect(std::vector<std::string>& woken) {
        bool any = false;
        while (
            const std::unique_ptr<PGnotify, decltype(&PQfreemem)> notice{PQnotifies(connection_.get()), &PQfreemem}) {
            any = true;
            proven_ = proven_ || notice->relname == probe_channel_;
            // The sequencer signs its notifications, so that its own process can pass over them.
            if (const auto feed = feeds_.find(notice->relname);
                feed != feeds_.end() && notice->extra != engine_.process()) {
                woken.insert(woken.end(), feed->second.begin(), feed->second.end());
            }
        }
        return any;
    }

    const PostgresEngine& engine_;
    Connection connection_;
    std::string probe_channel_;
    bool proven_ = false;
    /// By channel.
    std::map<std::string, std::vector<std::string>> feeds_;
};

}  // namespace

std::unique_ptr<Listener> PostgresEngine::listen() const {
    return std::make_unique<PostgresListener>(*this);
}

}  // namespace rowcast::postgres

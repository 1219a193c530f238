#include <list>

#include "base/errors.hpp"
#include "live/snapshots.hpp"
#include "server/assets.hpp"
#include "server/core.hpp"
#include "watch/choice.hpp"

namespace rowcast {
namespace live {

/// A server's live tables, and the method of `/hubs/live`.
class Tables final : public server::Core::Part {
public:
    explicit Tables(server::Core& server)
        : server_(server), snapshots_(std::make_shared<Snapshots>(server.options().live_limits)) {}

    void add(std::string name, const Database& db, const LiveOptions& options) {
        if (views_.contains(name)) {
            fail(ErrorKind::input, "The server has a live table '{}' already.", name);
        }
        View view = db.runtime().pool().with([&](Session& session) { return describe(session, name, options); });
        const Feed feed = options.feed.empty() ? view.table.default_feed() : Feed::named(options.feed);
        Source& source = source_for(db, feed, view.table.name);
        source.add(std::move(view));
        has_anonymous_ = has_anonymous_ || options.anonymous;
        views_.try_emplace(std::move(name), options.anonymous, source);
    }

    void start(const std::stop_token& stop) override {
        for (Source& source : sources_) {
            source.start(stop);
        }
        HubOptions options = server_.options().live_hub;
        options.anonymous = has_anonymous_;
        // Room for the snapshots that may be read at once, besides the changes.
        options.limits.client_bytes +=
            (server_.options().live_limits.snapshots + 1) * server_.options().live_limits.snapshot_bytes;
        const auto make = [&] {
            return std::make_shared<hub::Core>(server_.options().logger, "live", options, server_.host());
        };
        const auto run = [this](const Call& call, std::span<const std::string_view> arguments) {
            return watch(call, arguments);
        };
        server_.add_hub("live", make).core()->methods().add("Watch", {.streams = true, .run = run});
        server::mount_assets(server_);
    }

    [[nodiscard]] std::string hindrance() const override {
        const bool all_work =
            std::ranges::all_of(views_, [](const auto& named) { return named.second.second.is_sound(); });
        return all_work ? "" : "A live table is not following its changes.";
    }

    void stop() override {
        snapshots_->stop();
        std::ranges::for_each(sources_, &Source::stop);
    }

private:
    static View describe(Session& session, const std::string& name, const LiveOptions& options) {
        View view{name, options, require_table(session, options.table)};
        check_first_trigger(view.table, session.engine().options());
        if (session.engine().options().check_rights) {
            demand_rights(missing_rights(session, Purpose::snapshot, view.table.default_feed(), view.table));
        }
        return view;
    }

    Source& source_for(const Database& db, const Feed& feed, const std::string& table) {
        for (Source& source : sources_) {
            const Source::Setup& setup = source.setup();
            if (&setup.db.runtime() == &db.runtime() && setup.feed.name() == feed.name() && setup.table == table) {
                return source;
            }
        }
        const auto reset = [this](std::shared_ptr<Subscriber> subscriber) {
            Source& source = views_.at(subscriber->selection().view().name).second;
            snapshots_->request(source, std::move(subscriber));
        };
        return sources_.emplace_back(
            Source::Setup{db, feed, table, server_.host(), server_.options().live_limits.snapshot_bytes, reset});
    }

    Pending<detail::Encoded> watch(const Call& call, std::span<const std::string_view> arguments) {
        if (arguments.empty() || arguments.size() > 2) {
            throw HubError{"Watch takes a live table's name, and options."};
        }
        const std::string name = json::unquote(arguments[0]);
        const auto found = views_.find(lower(trim(name)));
        const bool is_anonymous = call.user().claims.text == "null";
        if (found == views_.end() || (is_anonymous && !found->second.first)) {
            throw HubError{fmt::format("There is no live table '{}'{}.", shorten(name, 200),
                                       is_anonymous ? " for a caller with no token" : "")};
        }
        Source& source = found->second.second;
        const Wish wish = Wish::read(arguments.size() > 1 ? arguments[1] : "null");
        auto subscriber = std::make_shared<Subscriber>(call, Selection{source.view(found->first), call.user(), wish});
        auto end = subscriber->end();
        if (const auto cursor = subscriber->selection().read_token(wish.after)) {
            subscriber->cursor = *cursor;
            source.resume(std::move(subscriber));
        } else {
            snapshots_->request(source, std::move(subscriber));
        }
        return end;
    }

    server::Core& server_;
    /// By name: whether it is anonymous, and its source.
    std::map<std::string, std::pair<bool, Source&>> views_;
    std::list<Source> sources_;
    const std::shared_ptr<Snapshots> snapshots_;
    bool has_anonymous_ = false;
};

}  // namespace live

void Server::live(std::string_view name, const Database& db, LiveOptions options) {
    std::string folded = live::check_live(name, options, core_->checks_users());
    options.table = options.table.empty() ? name : options.table;
    core_->check_not_started();
    const auto tables = live_ ? live_ : std::make_shared<live::Tables>(*core_);
    tables->add(std::move(folded), db, options);
    if (!live_) {
        core_->add_part(live_ = tables);
    }
}

}  // namespace rowcast

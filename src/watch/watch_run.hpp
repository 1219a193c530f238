#pragma once

#include <functional>
#include <set>

#include "watch/snapshot.hpp"

namespace rowcast {

/// All that a watch or a tail is asked to do.
struct WatchRequest {
    /// None for a tail, which delivers every entry of `options.feed`. Several need a feed to share.
    std::vector<std::string> tables{};
    detail::RowType type{};
    WatchOptions options{};
    /// A tail's start.
    std::optional<std::int64_t> after{};
    /// Whether a new reader begins at the oldest entry that is kept. By default only a named tail does.
    std::optional<bool> from_oldest{};
    /// Deliver the feed's messages along with the tables' changes.
    bool with_messages = false;
    /// As in ReaderOptions.
    std::string renamed_from{};
    std::string definition{};
    /// While this says no, the watch stands by without asking for its name.
    std::function<bool()> may_work{};
};

/// Throws Error for options that no table could make right.
void check_watch_options(const WatchOptions& options);

/// A request, checked against the database.
struct WatchPlan {
    /// Changes nothing. Throws Error for a request that cannot work.
    WatchPlan(Runtime& runtime, const WatchRequest& request);

    std::vector<Choice> choices;
    ReaderOptions reader;
};

/// One run of a watch, from its start to its stop, on the calling thread.
class WatchRun {
public:
    struct Parts {
        Runtime& runtime;
        const WatchRequest& request;
        detail::Receiver& receiver;
        Caller& caller;
        std::function<void(Status)> set_status;
        std::function<void(const Error&)> report;
        std::stop_token stop;
    };

    explicit WatchRun(Parts parts);

    /// Returns when stopped, and throws Error if it cannot start or go on. Either way it has cleaned up.
    void run();

private:
    void follow();
    bool open();
    void review_tables();
    void retry_dead_letters();
    void deliver_entries();
    void close();

    Parts parts_;
    WatchPlan plan_;
    Reader reader_;
    Delivery delivery_;
    Snapshot snapshot_;
    /// What has been reported and still holds.
    std::set<std::string> complaints_;
};

}  // namespace rowcast

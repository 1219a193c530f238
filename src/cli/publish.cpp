#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "feed/message.hpp"
#include "feed/runtime.hpp"

namespace rowcast::cli {
namespace {

constexpr std::size_t batch_bytes = 8 << 20;

/// Reads standard input as messages, in batches that end where the input pauses.
class MessageInput {
public:
    explicit MessageInput(const PublishArguments& arguments) : arguments_(arguments) {}

    /// Empty at the end of the input. Throws Error for a bad line.
    std::vector<Message> next_batch() {
        std::vector<Message> batch;
        std::size_t bytes = 0;
        std::array input{pollfd{STDIN_FILENO, POLLIN, 0}};
        Instant deadline = Instant::max();
        while (!ended_ && bytes < batch_bytes) {
            if (batch.empty()) {
                deadline = Clock::now() + 24h;
            }
            if (!wait_until(input, std::min(deadline, Clock::now() + (batch.empty() ? 24h : 5ms)))) {
                if (batch.empty()) {
                    continue;
                }
                break;
            }
            const bool was_empty = batch.empty();
            bytes += read_lines(batch);
            // A trickle that never pauses must not hold its first lines back.
            deadline = was_empty ? Clock::now() + 100ms : deadline;
        }
        return batch;
    }

private:
    std::size_t read_lines(std::vector<Message>& batch) {
        const ssize_t size = ::read(STDIN_FILENO, block_.data(), block_.size());
        if (size < 0 && errno != EINTR && errno != EAGAIN) {
            fail(ErrorKind::input, "Cannot read standard input: {}.", std::generic_category().message(errno));
        }
        ended_ = size == 0;
        std::string_view rest =
            ended_ ? "\n" : std::string_view{block_.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
        std::size_t bytes = 0;
        while (!rest.empty()) {
            const std::size_t end = std::min(rest.find('\n'), rest.size());
            line_ += rest.substr(0, end);
            if (line_.size() > largest_message) {
                fail(ErrorKind::input, "Line {} is longer than {} MiB.", number_, largest_message >> 20);
            }
            if (end < rest.size()) {
                bytes += line_.size() + sizeof(Message);
                take_line(batch);
            }
            rest.remove_prefix(std::min(end + 1, rest.size()));
        }
        return bytes;
    }

    void take_line(std::vector<Message>& batch) {
        const std::string_view text = trim_document(line_);
        if (!text.empty()) {
            if (const auto problem = json::check(text)) {
                fail(ErrorKind::input, "Line {} {}: {}\nEach line must be one JSON value, in UTF-8.", number_, *problem,
                     printable(shorten(text, 80)));
            }
            batch.push_back({std::string{text}, key_of(text), arguments_.type});
        }
        ++number_;
        line_.clear();
    }

    std::optional<std::string> key_of(std::string_view text) {
        if (!arguments_.key_field) {
            return arguments_.key;
        }
        const std::string_view key =
            json::split_object(text, fields_) ? json::find(fields_, json::escape(*arguments_.key_field)) : "";
        if (key.empty() || key == "null") {
            fail(ErrorKind::input, "Line {} has no field '{}' to take the key from.", number_, *arguments_.key_field);
        }
        return json::unquote(key);
    }

    const PublishArguments& arguments_;
    std::array<char, 65536> block_{};
    std::string line_;
    std::int64_t number_ = 1;
    bool ended_ = false;
    std::vector<json::Field> fields_;
};

/// A file can be read twice, so all of it is checked before any of it is published.
void check_if_file(const PublishArguments& arguments) {
    struct stat facts{};
    if (::fstat(STDIN_FILENO, &facts) == 0 && S_ISREG(facts.st_mode)) {
        const off_t start = ::lseek(STDIN_FILENO, 0, SEEK_CUR);
        for (MessageInput input{arguments}; !input.next_batch().empty();) {
        }
        ::lseek(STDIN_FILENO, start, SEEK_SET);
    }
}

Feed find_feed(Session& session, const std::string& name) {
    // An account that may only publish cannot list the feeds, and learns of a wrong name when it appends.
    const bool may_list = missing_rights(session, Purpose::read, {}).empty();
    const Feed feed =
        may_list && (!is_installed(session) || missing_rights(session, Purpose::read, Feed{lower(name)}).empty())
            ? require_feed(session, name)
            : Feed::named(name);
    if (feed.is_default()) {
        fail(ErrorKind::input, "Feed {} belongs to a table. Publish to a feed of its own, with --create.", feed.name());
    }
    return feed;
}

}  // namespace

int publish(const Database& db, const PublishArguments& arguments) {
    Runtime& runtime = db.runtime();
    std::optional<Feed> feed;
    const auto open_feed = [&] {
        if (arguments.create) {
            runtime.installer(1min).declare(declared_feed(arguments.feed));
        }
        feed = runtime.pool().with([&](Session& session) { return find_feed(session, arguments.feed); });
        runtime.sweep_once();
    };
    if (!arguments.create) {
        open_feed();
    }
    std::size_t published = 0;
    bool appending = false;
    try {
        check_if_file(arguments);
        MessageInput input{arguments};
        for (auto batch = input.next_batch(); !feed || !batch.empty(); batch = input.next_batch()) {
            if (!feed) {
                open_feed();
            }
            appending = true;
            runtime.pool().with([&](Session& session) { session.append(*feed, batch, {}); });
            appending = false;
            published += batch.size();
        }
    } catch (const Error& error) {
        const bool unsure = appending && error.kind() == ErrorKind::connection;
        const std::string_view cause = error.what();
        const bool denied = appending && error.kind() == ErrorKind::denied;
        fail(error.kind(), "{}{}{} {}{}", cause, cause.ends_with('.') ? "" : ".",
             denied ? " This account needs the script from `rowcast ddl DB --feed FEED --grant publish=ROLE`." : "",
             published == 0 ? "Nothing was published" : fmt::format("The first {} messages were published", published),
             unsure ? ", and perhaps the next batch." : ".");
    }
    return 0;
}

}  // namespace rowcast::cli

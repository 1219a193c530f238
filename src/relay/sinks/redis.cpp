#include <hiredis/hiredis.h>

#include <array>

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "relay/headers.hpp"
#include "relay/sinks/pipelined_sink.hpp"
#include "relay/sinks/sinks.hpp"

namespace rowcast {
namespace {

/// Each wave is one MULTI, so that a server that is loading or out of memory takes all of it or none.
class RedisSink final : public PipelinedSink {
public:
    RedisSink(const SinkAddress& address, const SinkOptions& options)
        : PipelinedSink(address, options, true), max_length_(std::to_string(options.max_length.value_or(0))) {
        if (options.max_length.value_or(1) < 1) {
            fail(ErrorKind::input, "`max_length` must be at least 1.");
        }
    }

private:
    using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

    void add_word(std::string_view word) {
        words_.push_back(word.empty() ? "" : word.data());
        sizes_.push_back(word.size());
    }

    /// Buffers the words that were added, and these, as one command.
    void end_command(std::initializer_list<std::string_view> last_words) {
        std::ranges::for_each(last_words, [this](std::string_view word) { add_word(word); });
        const int status =
            redisAppendCommandArgv(connection_.get(), static_cast<int>(words_.size()), words_.data(), sizes_.data());
        words_.clear();
        sizes_.clear();
        if (status != REDIS_OK) {
            outage(connection_->errstr);
        }
    }

    Reply next_reply() {
        void* reply = nullptr;
        if (redisGetReply(connection_.get(), &reply) != REDIS_OK) {
            outage(connection_->err == REDIS_ERR_IO && errno == EAGAIN ? "no reply came in time" : connection_->errstr);
        }
        return {static_cast<redisReply*>(reply), &freeReplyObject};
    }

    void connect() override {
        if (connection_) {
            std::array closing{pollfd{connection_->fd, POLLIN, 0}};
            if (::poll(closing.data(), closing.size(), 0) == 0) {
                return;
            }
        }
        const SinkAddress& to = address();
        const timeval timeout = to_timeval(options().timeout);
        connection_.reset(redisConnectWithTimeout(to.hosts.front().name.c_str(), to.hosts.front().port, timeout));
        if (!connection_ || connection_->err != 0 || redisSetTimeout(connection_.get(), timeout) != REDIS_OK ||
            redisEnableKeepAlive(connection_.get()) != REDIS_OK) {
            outage(connection_ ? connection_->errstr : "out of memory");
        }
        if (!to.password.empty()) {
            to.user.empty() ? end_command({"AUTH", to.password}) : end_command({"AUTH", to.user, to.password});
            // A server that does not know the command repeats its arguments.
            if (const Reply reply = next_reply(); reply->type == REDIS_REPLY_ERROR) {
                const bool repeats_it = std::string_view{reply->str}.find("args beginning") != std::string_view::npos;
                outage(repeats_it ? "it does not know AUTH" : reply->str);
            }
        }
        // Even for database 0, so that a missing password is found before a long message is cut off for it.
        to.place.empty() || to.place == "0" ? end_command({"PING"}) : end_command({"SELECT", to.place});
        const Reply reply = next_reply();
        if (reply->type == REDIS_REPLY_ERROR && std::string_view{reply->str}.find("'ping'") == std::string_view::npos) {
            outage(reply->str);
        }
    }

    void disconnect() noexcept override { connection_.reset(); }

    /// The server would hang up on a longer one, which looks like an outage.
    std::size_t longest_value() {
        constexpr std::size_t by_default = 512 << 20;
        end_command({"CONFIG", "GET", "proto-max-bulk-len"});
        const Reply reply = next_reply();
        const bool is_told = reply->elements == 2 && reply->element[1]->type == REDIS_REPLY_STRING;
        return is_told ? parse_number<std::size_t>(reply->element[1]->str).value_or(by_default) : by_default;
    }

    void post(SinkRecord& record, std::size_t place) override {
        constexpr std::size_t lowest_limit = 1 << 20;
        if (place == 0) {
            if (record.body.size() > lowest_limit && record.body.size() > longest_value()) {
                refuse("its body is larger than the server's proto-max-bulk-len");
            }
            end_command({"MULTI"});
        }
        add_word("XADD");
        add_word(record.topic);
        if (options().max_length) {
            add_word("MAXLEN");
            add_word("~");
            add_word(max_length_);
        }
        add_word("*");
        for (const auto& [name, value] : record.headers) {
            add_word(name);
            add_word(value);
        }
        if (record.key) {
            add_word(header::key);
            add_word(*record.key);
        }
        end_command({"body", record.body});
    }

    void settle(std::span<SinkRecord> wave, Patience& /*patience*/) override {
        end_command({"EXEC"});
        std::string error;
        const auto take = [&](const redisReply& reply, SinkRecord* record) {
            if (reply.type == REDIS_REPLY_STRING && record != nullptr) {
                record->delivered = true;
            } else if (reply.type == REDIS_REPLY_ERROR && error.empty()) {
                error = record == nullptr ? reply.str : fmt::format("stream {}: {}", cite(record->topic), reply.str);
            }
        };
        take(*next_reply(), nullptr);
        // Each is only queued, unless the account may not use MULTI.
        for (SinkRecord& record : wave) {
            take(*next_reply(), &record);
        }
        const Reply results = next_reply();
        take(*results, nullptr);
        for (std::size_t place = 0; place < std::min(results->elements, wave.size()); ++place) {
            take(*results->element[place], &wave[place]);
        }
        if (!std::ranges::all_of(wave, &SinkRecord::delivered)) {
            outage(error.empty() ? "XADD gave no id" : error);
        }
    }

    const std::string max_length_;
    std::unique_ptr<redisContext, decltype(&redisFree)> connection_{nullptr, &redisFree};
    std::vector<const char*> words_;
    std::vector<std::size_t> sizes_;
};

}  // namespace

std::shared_ptr<Sink> make_redis_sink(const SinkAddress& address, const SinkOptions& options) {
    return std::make_shared<RedisSink>(address, options);
}

}  // namespace rowcast

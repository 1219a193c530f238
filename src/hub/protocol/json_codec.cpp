#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "hub/protocol/fields.hpp"

namespace rowcast::hub {
namespace {

std::string_view value_name(Type type) {
    if (type == Type::completion) {
        return "result";
    }
    return type == Type::stream_item ? "item" : "arguments";
}

class JsonCodec final : public Codec {
public:
    [[nodiscard]] bool is_binary() const override { return false; }

    [[nodiscard]] Cut cut(std::string_view buffer, std::size_t seen) const override {
        const std::size_t end = buffer.find(record_separator, seen);
        return end == std::string_view::npos ? Cut{{}, buffer.size()} : Cut{buffer.substr(0, end), end + 1};
    }

    [[nodiscard]] Inbound read(std::string_view message, int depth) const override {
        thread_local std::vector<json::Field> members;
        // The message and its list of arguments are two levels of their own.
        if (const auto problem = json::check(message, depth + 2)) {
            fail(ErrorKind::input, "The message {}.", *problem);
        }
        if (!json::split_object(trim(message), members)) {
            fail(ErrorKind::input, "The message is not a JSON object.");
        }
        Fields fields{.type = json::find(members, "type"),
                      .id = json::find(members, "invocationId"),
                      .target = json::find(members, "target"),
                      .stream_ids = json::find(members, "streamIds"),
                      .error = json::find(members, "error"),
                      .sequence = json::find(members, "sequenceId")};
        fields.value = json::find(members, value_name(fields.read_type()));
        return fields.read();
    }

    void write(std::string& out, const Outbound& message) const override {
        append_integer(out += R"({"type":)", static_cast<int>(message.type));
        if (!message.id.empty()) {
            json::append_quoted(out += R"(,"invocationId":)", message.id);
        }
        if (message.type == Type::invocation) {
            json::append_quoted(out += R"(,"target":)", message.target);
        }
        if (message.error) {
            json::append_quoted(out += R"(,"error":)", *message.error);
        } else if (!message.value.empty()) {
            out.append(",\"").append(value_name(message.type)).append("\":").append(message.value);
        }
        if (message.allow_reconnect) {
            out += R"(,"allowReconnect":true)";
        }
        if (message.type == Type::ack || message.type == Type::sequence) {
            append_integer(out += R"(,"sequenceId":)", message.sequence);
        }
        out += ending;
    }

    [[nodiscard]] Shared share(const Shared& json) const override { return json; }

    [[nodiscard]] Frame item(std::string_view id, Shared value) const override {
        Frame frame{R"({"type":2,"invocationId":)", std::move(value), ending, 1};
        json::append_quoted(frame.head, id);
        frame.head += R"(,"item":)";
        return frame;
    }

private:
    static constexpr std::string_view ending = "}\x1E";
};

}  // namespace

const Codec& json_codec() {
    static const JsonCodec codec;
    return codec;
}

}  // namespace rowcast::hub

#include "fuzz/targets.hpp"

#include <stdexcept>

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "hub/protocol/conversation.hpp"

namespace rowcast::testing {
namespace {

/// Whatever is accepted must be JSON, and must go back out in either protocol.
void converse(std::string_view protocol, std::string_view input) {
    static const HubOptions options;
    hub::Conversation conversation{options, hub::Carrier::websocket, true, {}};
    std::vector<hub::Inbound> messages;
    if (!input.starts_with("{\"protocol")) {
        conversation.receive(R"({"version":2,"protocol":")" + std::string{protocol} + "\"}\x1E", {}, messages);
    }
    conversation.receive(input.substr(0, input.size() / 2), {}, messages);
    conversation.receive(input.substr(input.size() / 2), {}, messages);
    for (const hub::Inbound& message : messages) {
        if (!message.value.empty() && json::check(message.value)) {
            throw std::logic_error("a value that is not JSON was accepted");
        }
        for (const hub::Codec* codec : {&hub::json_codec(), &hub::msgpack_codec()}) {
            std::string bytes;
            codec->write(bytes, {.type = hub::Type::completion, .id = "1", .value = message.value});
            std::ignore = codec->read(*codec->cut(bytes, 0).message, json::max_depth - 2);
        }
    }
    conversation.tick(Instant{1h}, true);
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
    static const std::map<std::string, FuzzTarget> targets{
        {"json",
         {[](std::string_view input) { converse("json", input); },
          {"{\"protocol\":\"json\",\"version\":1}\x1E{\"type\":6}\x1E",
           "{\"type\":4,\"invocationId\":\"1\",\"target\":\"a\",\"arguments\":[1.5e3,{\"b\":[\"\\u00e9\"]}],"
           "\"streamIds\":[\"2\"]}\x1E",
           "{\"type\":2,\"invocationId\":\"2\",\"item\":null}\x1E{\"type\":3,\"invocationId\":\"2\",\"error\":\"e\"}"
           "\x1E",
           "{\"type\":9,\"sequenceId\":1}\x1E{\"type\":8,\"sequenceId\":0}\x1E{\"type\":7}\x1E"}}},
        {"messagepack",
         {[](std::string_view input) { converse("messagepack", input); },
          {*from_hex("08950180c0a1619101029106"), *from_hex("0392090103920800039207c0"),
           *from_hex("22960480a131a16194c4020102d6ff00000001cb3ff800000000000081a162d0ff91a132"),
           *from_hex("06940280a132c308950380a13201a165")}}},
    };
    return targets;
}

}  // namespace rowcast::testing

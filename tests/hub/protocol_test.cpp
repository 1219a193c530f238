#include <rapidcheck.h>

#include "base/bytes.hpp"
#include "hub/protocol/conversation.hpp"
#include "support/fixture.hpp"

namespace rowcast::testing {
namespace {

using hub::Carrier;
using hub::Conversation;
using hub::Type;
using Phase = Conversation::Phase;

const HubOptions usual_options;

std::string written(const hub::Codec& codec, const hub::Outbound& message) {
    std::string out;
    codec.write(out, message);
    return out;
}

std::string taken(Conversation& conversation) {
    std::vector<hub::Frame> frames;
    conversation.take(frames);
    std::string bytes;
    for (const hub::Frame& frame : frames) {
        bytes.append(frame.head).append(frame.body ? *frame.body : "").append(frame.tail);
    }
    return bytes;
}

std::vector<hub::Inbound> given(Conversation& conversation, std::string_view bytes, Instant now = {}) {
    std::vector<hub::Inbound> messages;
    conversation.receive(bytes, now, messages);
    return messages;
}

std::string greeting(const hub::Codec& codec, int version = 1) {
    return fmt::format("{{\"protocol\":\"{}\",\"version\":{}}}\x1E", codec.is_binary() ? "messagepack" : "json",
                       version);
}

rc::Gen<std::string> any_json(int depth) {
    return rc::gen::exec([depth]() -> std::string {
        const int kind = *rc::gen::inRange(0, depth > 0 ? 6 : 4);
        if (kind < 4) {
            return Words{"null", std::to_string(*rc::gen::arbitrary<std::int64_t>()),
                         fmt::format("{}.5", *rc::gen::arbitrary<std::int16_t>()),
                         detail::encoded(*rc::gen::arbitrary<std::string>()).json}
                .at(static_cast<std::size_t>(kind));
        }
        std::string list;
        for (int index = *rc::gen::inRange(0, 20); index > 0; --index) {
            list += (kind == 4 ? "" : fmt::format("\"{}\":", index)) + *any_json(depth - 1) + (index > 1 ? "," : "");
        }
        return kind == 4 ? "[" + list + "]" : "{" + list + "}";
    });
}

}  // namespace

TEST(HubProtocol, MessagePackMatchesTheOfficialClientsBytes) {
    const hub::Codec& codec = hub::msgpack_codec();
    EXPECT_EQ(to_hex(written(codec, {.type = Type::ping})), "029106");
    EXPECT_EQ(to_hex(written(codec, {.type = Type::invocation, .target = "m", .value = "[7]"})),
              "09960180c0a16d910790");
    const hub::Inbound call = codec.read(*from_hex("950180c0a1619101"), 8);
    EXPECT_EQ(call.target + call.value + call.id, "a[1]");
    EXPECT_EQ(codec.read(*from_hex("9207c0"), 8).type, Type::close);
    EXPECT_EQ(codec.cut(*from_hex("ac02"), 0).length, 302);
}

TEST(HubProtocol, MessagePackRoundsNoNumber) {
    std::string bytes;
    msgpack::append_json(bytes, "[18446744073709551615,-9223372036854775808,0.1,1.10,0.12345678901234567890,1e999]");
    EXPECT_EQ(msgpack::to_json(bytes, 1),
              R"([18446744073709551615,-9223372036854775808,0.1,1.1,"0.12345678901234567890","1e999"])");
}

TEST(HubProtocol, CallsArriveWholeHoweverTheirBytesAreCut) {
    EXPECT_TRUE(rc::check([](bool binary) {
        const hub::Codec& codec = binary ? hub::msgpack_codec() : hub::json_codec();
        const auto sent = *rc::gen::container<Words>(
            3, rc::gen::map(any_json(2), [](const std::string& value) { return "[" + value + "]"; }));
        std::string bytes = greeting(codec);
        for (const std::string& arguments : sent) {
            codec.write(bytes, {.type = Type::invocation, .id = "1", .target = "m", .value = arguments});
        }
        Conversation conversation{usual_options, Carrier::websocket, false, {}};
        Words received;
        for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
            size = *rc::gen::inRange<std::size_t>(1, bytes.size());
            for (const hub::Inbound& call : given(conversation, bytes.substr(at, size))) {
                received.push_back(call.value);
            }
        }
        RC_ASSERT(received == sent);
    }));
}

TEST(HubProtocol, StatefulReconnectDeliversEachMessageOnceWhateverIsLost) {
    EXPECT_TRUE(rc::check([] {
        const hub::Codec& codec = hub::json_codec();
        Conversation conversation{usual_options, Carrier::websocket, true, {}};
        given(conversation, greeting(codec, 2) + written(codec, {}));
        taken(conversation);
        std::int64_t sent = 0;
        std::int64_t next = 1;
        std::int64_t handled = 0;
        const auto read_all = [&] {
            std::istringstream bytes{taken(conversation)};
            for (std::string text; std::getline(bytes, text, hub::record_separator);) {
                const hub::Inbound message = codec.read(text, 8);
                next = message.type == Type::sequence ? message.sequence : next;
                if (hub::is_counted(message.type) && next++ > handled) {
                    RC_ASSERT(message.value == std::to_string(++handled));
                }
            }
        };
        for (const int step : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 6))) {
            if (step < 3) {
                conversation.send({.type = Type::stream_item, .id = "1", .value = std::to_string(++sent)});
            } else if (step == 3) {
                read_all();
            } else if (step == 4) {
                given(conversation,
                      written(codec, {.type = Type::ack, .sequence = *rc::gen::inRange<std::int64_t>(0, handled + 1)}));
            } else {
                taken(conversation);
                conversation.detach(false, {});
                conversation.attach();
            }
        }
        read_all();
        RC_ASSERT(handled == sent);
    }));
}

TEST(HubProtocol, PingsAndTimesOutByTheClockItIsGiven) {
    const hub::Codec& codec = hub::json_codec();
    Conversation conversation{usual_options, Carrier::websocket, false, {}};
    given(conversation, greeting(codec));
    const auto at = [&](Duration time, bool heard = true) {
        taken(conversation);
        conversation.tick(Instant{time}, heard);
        return taken(conversation);
    };
    EXPECT_EQ(at(14s), "");
    EXPECT_EQ(at(15s), "{\"type\":6}\x1E");
    EXPECT_THAT(at(100s), Not(HasSubstr("\"type\":7"))) << "only a client that pings can time out";
    given(conversation, written(codec, {}), Instant{100s});
    EXPECT_THAT(at(200s, false), Not(HasSubstr("\"type\":7")));
    EXPECT_THAT(at(231s), AllOf(HasSubstr("ClientTimeoutInterval"), HasSubstr("allowReconnect")));
    at(232s);
    at(238s);
    EXPECT_EQ(conversation.phase(), Phase::over);
}

TEST(HubProtocol, AClientWhoseAcknowledgementsAreNotBeingReadIsNotTooSlow) {
    Conversation conversation{usual_options, Carrier::websocket, true, {}};
    given(conversation, greeting(hub::json_codec(), 2));
    conversation.send({.type = Type::completion, .id = "1"});
    for (const Duration time : {2s, 4s, 60s}) {
        conversation.tick(Instant{time}, false);
        taken(conversation);
    }
    EXPECT_EQ(conversation.phase(), Phase::open);
}

TEST(HubProtocol, AWriteThatNeverEndsAndAnAbsentTransportEndTheConnection) {
    Conversation stalled{usual_options, Carrier::websocket, false, {}};
    Conversation absent{usual_options, Carrier::polling, false, {}};
    for (Conversation* conversation : {&stalled, &absent}) {
        given(*conversation, greeting(hub::json_codec()));
        taken(*conversation);
    }
    absent.detach(false, {});
    for (const Duration time : {1s, 14s, 32s}) {
        for (Conversation* conversation : {&stalled, &absent}) {
            EXPECT_EQ(conversation->phase(), Phase::open);
            conversation->tick(Instant{time}, true);
        }
    }
    EXPECT_THAT(stalled.fault(), HasSubstr("does not read"));
    EXPECT_THAT(absent.fault(), HasSubstr("lost"));
}

}  // namespace rowcast::testing

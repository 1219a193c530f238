#include <rapidcheck.h>

#include "relay/formats/formats.hpp"
#include "relay/headers.hpp"
#include "relay/sinks/address.hpp"
#include "relay/topic.hpp"
#include "relay_fixture.hpp"
#include "wire/msgpack.hpp"
#include "wire/webhook_signature.hpp"

namespace rowcast::testing {
namespace {

constexpr std::string_view update_line =
    R"({"position":42,"op":"update","table":"public.t","time":"1970-01-01T00:00:01.000000Z","key":{"id":7},)"
    R"("old":null,"new":{"id":7,"total":12345678901234567890.10,"note":null,"tags":["é",true,-3]},"changed":["total"]})";

RelayEvent update_event() {
    return {.id = "42-ab",
            .feed = "public.t",
            .op = Op::update,
            .position = 42,
            .time = Timestamp{1s},
            .table = "public.t",
            .key = R"({"id":7})",
            .json = update_line};
}

std::string body_in(BodyFormat format, const RelayEvent& event) {
    std::string body;
    make_serializer(format)->serialize(event, body);
    return body;
}

/// What protoc makes of a body with the shipped schema, with no blanks.
std::string decoded(const std::string& type, const std::string& body) {
    const std::string folder = ROWCAST_SOURCE "/proto";
    std::string text = must_run({"protoc", "-I", folder, "--decode", type, "rowcast.proto"}, body);
    std::erase_if(text, is_blank);
    return text;
}

std::string topic_for(std::string_view text, const RelayEvent& event, bool ascii_only = false) {
    std::string topic;
    TopicTemplate{text, ascii_only}.append(topic, event);
    return topic;
}

}  // namespace

TEST(RelayFormats, ProtocReadsAnEntryWithItsExactNumbers) {
    EXPECT_EQ(decoded("rowcast.v1.Entry", body_in(BodyFormat::protobuf, update_event())),
              R"(id:"42-ab"position:42op:"update"table:"public.t"time:1000000key{fields{key:"id"value{integer:7}}})"
              R"(new_row{fields{key:"id"value{integer:7}}fields{key:"note"value{is_null:true}})"
              R"(fields{key:"tags"value{list{items{text:"\303\251"}items{boolean:true}items{integer:-3}}}})"
              R"(fields{key:"total"value{decimal:"12345678901234567890.10"}}}changed:"total")");
}

TEST(RelayFormats, ProtocReadsAPayloadOfAnyDepth) {
    const auto of = [](const std::string& payload) {
        return decoded("rowcast.v1.Value", body_in(BodyFormat::protobuf, {.op = Op::message, .json = payload}));
    };
    EXPECT_EQ(of("false"), "boolean:false");
    EXPECT_EQ(of(R"("")"), R"(text:"")");
    std::string deep = "1";
    for (int level = 0; level < 200; ++level) {
        deep = R"({"a":)" + deep + "}";
    }
    EXPECT_THAT(of(deep), HasSubstr(R"(json:"{\"a\":)"));
}

TEST(RelayFormats, MessagePackKeepsEveryDigit) {
    const std::string json = msgpack::to_json(body_in(BodyFormat::msgpack, update_event()), 10);
    EXPECT_EQ(field(json, "new.total"), R"("12345678901234567890.10")");
    EXPECT_EQ(field(json, "key"), R"({"id":7})");
}

TEST(RelayFormats, ACloudEventWrapsTheEntry) {
    EXPECT_EQ(body_in(BodyFormat::cloudevents, update_event()),
              R"({"specversion":"1.0","id":"42-ab","source":"/rowcast/public.t","type":"rowcast.update",)"
              R"("subject":"public.t","time":"1970-01-01T00:00:01.000000Z","sequence":"0000000000000000042",)"
              R"("partitionkey":"{\"id\":7}","datacontenttype":"application/json","data":)" +
                  std::string{update_line} + "}");
    const std::string message =
        body_in(BodyFormat::cloudevents, {.feed = "a b", .op = Op::message, .type = "Paid\"", .json = "[1]"});
    EXPECT_EQ(field(message, "type"), R"("Paid\"")");
    EXPECT_EQ(field(message, "source"), R"("/rowcast/a%20b")");
    EXPECT_EQ(field(message, "data"), "[1]");
}

TEST(RelayFormats, TheStandardProgramsDecompressEachBody) {
    std::string noise;
    for (std::uint32_t state = 1; noise.size() < 30'000;) {
        noise += static_cast<char>((state = (state * 1664525U) + 1013904223U) >> 24U);
    }
    for (const auto& [compression, encoding, program] : {std::tuple{Compression::gzip, "gzip", "gzip"},
                                                         {Compression::zstd, "zstd", "zstd"},
                                                         {Compression::lz4, "lz4", "lz4"},
                                                         {Compression::brotli, "br", "brotli"}}) {
        const auto compressor = make_compressor(compression);
        for (const std::string& body : {std::string(300'000, 'a'), std::string{}, noise}) {
            std::string frame;
            EXPECT_EQ(compressor->compress(body, frame), encoding);
            EXPECT_LT(frame.size(), noise.size() + 100);
            EXPECT_TRUE(must_run({program, "-dc"}, frame) == body) << program;
        }
    }
}

TEST(RelayFormats, ASignatureIsThatOfStandardWebhooks) {
    const auto headers = WebhookSigner{Words{WebhookServer::secret}}.headers(
        "evt_1", R"({"a":1})", std::chrono::system_clock::from_time_t(1700000000));
    EXPECT_THAT(headers, ElementsAre(Pair("webhook-id", "evt_1"), Pair("webhook-timestamp", "1700000000"),
                                     Pair("webhook-signature", "v1,hUVxIYXs8Zy9GDiZD1uQbBwXoZGMAB6RVLdZZ3ffmek=")));
}

TEST(RelayTopics, PlaceholdersAreFilledIn) {
    EXPECT_EQ(topic_for("cdc.{table}.{OP}.{type}.{key}", update_event()), "cdc.public.t.update.update.7");
    const RelayEvent message{.relay = "r", .feed = "f", .op = Op::message, .type = "Größe.Neu", .key = "a.b c"};
    EXPECT_EQ(topic_for("{relay}.{feed}.{table}.{type}.{key}", message), "r.f.f.Größe.Neu.a_b_c");
    EXPECT_EQ(topic_for("{type}", message, true), "Gr__e.Neu");
    EXPECT_EQ(topic_for("{type}", {.type = "a.\xA9"}), "a._");
    EXPECT_THAT(error_from([] { topic_for("a.{tabel}", {}); }), IsError(ErrorKind::input, "Did you mean '{table}'?"));
    EXPECT_THAT(error_from([] { topic_for("a.{table", {}); }), IsError(ErrorKind::input, "cannot hold"));
}

TEST(RelayTopics, NoTextBecomesAWildcardAnEmptyPartOrAReservedHeader) {
    const auto hostile =
        rc::gen::container<std::string>(rc::gen::elementOf(std::string{"a.*># $\r\n:%\xC3\xA9\0", 14}));
    EXPECT_TRUE(rc::check([&] {
        const std::string text = *hostile;
        const std::string topic = "." + topic_for("{type}.{key}", {.op = Op::message, .type = text, .key = text}) + ".";
        RC_ASSERT(topic.find_first_of(std::string{"*># $\r\n\0", 8}) == std::string::npos);
        RC_ASSERT(topic.find("..") == std::string::npos && is_utf8(topic));
        RC_ASSERT(is_header_name(travelling_name(text)));
    }));
    EXPECT_EQ(travelling_name("traceparent"), "traceparent");
    EXPECT_EQ(travelling_name("Nats-Rollup"), "rowcast-header-Nats-Rollup");
    EXPECT_EQ(travelling_name("a b"), "a%20b");
}

TEST(RelayAddresses, AreTakenApart) {
    const SinkAddress kafka{{.url = " KAFKA+TLS://ann:p%40ss,word@a:1,[::1],c:3/cdc.{table} "}};
    EXPECT_EQ(kafka.label(), "Kafka at a:1,[::1]:9093,c:3");
    EXPECT_EQ(std::tuple(kafka.tls, kafka.user, kafka.password, kafka.topic),
              std::tuple(true, "ann", "p@ss,word", "cdc.{table}"));
    EXPECT_EQ(SinkAddress({.url = "amqp://h/%2F", .exchange = "e"}).place, "/");
    const SinkAddress redis{{.url = "redis://h/2/orders:{op}"}};
    EXPECT_EQ(std::tuple(redis.place, redis.topic), std::tuple("2", "orders:{op}"));
    EXPECT_EQ(SinkAddress({.url = "https://u:p@h/a,b?c=d"}).place, "https://h/a,b?c=d");
}

TEST(RelayAddresses, WrongOptionsAreRefusedWithoutTheirSecrets) {
    const Scratch folder;
    connect_sqlite(folder / "shop.db")->run("VACUUM");
    const Database db{folder / "shop.db"};
    const std::vector<std::pair<SinkOptions, std::string>> cases{
        {{.url = "u:hunter2@h/t"}, "must begin with one of kafka://"},
        {{.url = "kafka://u:hunter2#x@h/t"}, "Percent-encode"},
        {{.url = "kafka://u:hunter2/x@h/t"}, "Percent-encode"},
        {{.url = "kafka://h:99999/t"}, "not a URL"},
        {{.url = "kafka://h"}, "needs a topic"},
        {{.url = "kafka://h/a:b"}, "A Kafka topic is"},
        {{.url = "kafka://h/t?password=hunter2"}, "takes no ?query"},
        {{.url = "kafka://h/t", .topic = "u"}, "Keep one"},
        {{.url = "kafka://h/t", .properties = {{"acks", "1"}}}, "cannot be set"},
        {{.url = "kafka://h/t", .properties = {{"linger.ms", "hunter2"}}}, "does not take this value"},
        {{.url = "kafka://h/t", .properties = {{"lingers", "1"}}}, "does not know"},
        {{.url = "kafka://h/t", .exchange = "e"}, "an option for RabbitMQ"},
        {{.url = "amqp://h"}, "needs an `exchange`"},
        {{.url = "nats://h/a.*"}, "no wildcards"},
        {{.url = "nats://h/a", .tls = {.verify = false}}, "asks for no TLS"},
        {{.url = "nats+tls://h/a", .tls = {.ca_file = "hunter2"}}, "does not name a file"},
        {{.url = "rediss://:hunter2@h/s"}, "cannot use TLS with Redis"},
        {{.url = "http://h/hunter2", .secrets = {"hunter2"}}, "must be whsec_"},
        {{.url = "http://h/", .headers = {{"Authorization: hunter2", ""}}}, "cannot be given the header"}};
    for (const auto& [to, text] : cases) {
        const Error error = error_from([&, &to = to] { const Relay relay{db, {.name = "r", .feed = "f", .to = to}}; });
        EXPECT_THAT(error, IsError(ErrorKind::input, text));
        EXPECT_THAT(error.what(), Not(HasSubstr("hunter2")));
    }
}

}  // namespace rowcast::testing

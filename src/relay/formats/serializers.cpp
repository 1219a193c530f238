#include <fmt/core.h>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/json.hpp"
#include "base/time.hpp"
#include "relay/formats/formats.hpp"
#include "wire/msgpack.hpp"

namespace rowcast {
namespace {

class JsonSerializer final : public Serializer {
public:
    std::string_view serialize(const RelayEvent& event, std::string& out) override {
        out += event.json;
        return "application/json";
    }
};

class MsgpackSerializer final : public Serializer {
public:
    std::string_view serialize(const RelayEvent& event, std::string& out) override {
        msgpack::append_json(out, event.json);
        return "application/vnd.msgpack";
    }
};

/// CloudEvents 1.0 in structured mode, which every sink can carry.
class CloudEventsSerializer final : public Serializer {
public:
    std::string_view serialize(const RelayEvent& event, std::string& out) override {
        json::append_quoted(out += R"({"specversion":"1.0","id":)", event.id);
        (out += R"(,"source":"/rowcast/)") += boost::urls::encode(event.feed, boost::urls::unreserved_chars);
        json::append_quoted(out += R"(","type":)",
                            event.type.empty() ? fmt::format("rowcast.{}", to_string(event.op)) : event.type);
        if (!event.table.empty()) {
            json::append_quoted(out += R"(,"subject":)", event.table);
        }
        append_time(out += R"(,"time":")", event.time);
        // Consumers compare sequences as text.
        out += fmt::format(R"(","sequence":"{:019}")", event.position);
        if (event.key && !event.key->empty()) {
            json::append_quoted(out += R"(,"partitionkey":)", *event.key);
        }
        ((out += R"(,"datacontenttype":"application/json","data":)") += event.json) += '}';
        return cloudevents_type;
    }
};

}  // namespace

std::shared_ptr<Serializer> make_serializer(BodyFormat format) {
    switch (format) {
    case BodyFormat::msgpack:
        return std::make_shared<MsgpackSerializer>();
    case BodyFormat::protobuf:
        return make_protobuf_serializer();
    case BodyFormat::cloudevents:
        return std::make_shared<CloudEventsSerializer>();
    case BodyFormat::json:
        break;
    }
    return std::make_shared<JsonSerializer>();
}

}  // namespace rowcast

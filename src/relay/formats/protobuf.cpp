// No code is generated from the .proto, so that a host program can link the code that it generates itself.

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>

#include "base/json.hpp"
#include "base/text.hpp"
#include "relay/formats/formats.hpp"

namespace rowcast {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

enum class EntryField : std::uint8_t { id = 1, position, op, table, time, key, old_row, new_row, changed, reason };
enum class ValueField : std::uint8_t { is_null = 1, boolean, integer, decimal, text, object, list, json };
enum class PartField : std::uint8_t { each = 1, name = 1, value = 2 };

/// Parsers stop at 100 nested messages, and each level of an object takes three.
constexpr int deepest_value = 24;

void put_varint(std::string& out, std::uint64_t number) {
    std::array<std::uint8_t, 10> bytes{};
    out.append(bytes.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, bytes.data()));
}

void put_number(std::string& out, auto field, std::uint64_t number) {
    put_varint(out, Wire::MakeTag(static_cast<int>(field), Wire::WIRETYPE_VARINT));
    put_varint(out, number);
}

void put_bytes(std::string& out, auto field, std::string_view bytes) {
    put_varint(out, Wire::MakeTag(static_cast<int>(field), Wire::WIRETYPE_LENGTH_DELIMITED));
    put_varint(out, bytes.size());
    out += bytes;
}

/// Parsers reject a whole message for one string that is not UTF-8.
void put_text(std::string& out, auto field, std::string_view text) {
    put_bytes(out, field, is_utf8(text) ? text : mend_utf8(text));
}

std::string value_message(std::string_view value, int depth);

std::string object_message(std::span<const json::Field> fields, int depth) {
    std::string object;
    std::string pair;
    for (const json::Field& field : fields) {
        pair.clear();
        put_text(pair, PartField::name, json::unescape(field.name));
        put_bytes(pair, PartField::value, value_message(field.value, depth + 1));
        put_bytes(object, PartField::each, pair);
    }
    return object;
}

std::string value_message(std::string_view value, int depth) {
    std::string out;
    std::vector<json::Field> fields;
    std::vector<std::string_view> items;
    const bool nests = value.starts_with('{') || value.starts_with('[');
    if (json::is_string(value)) {
        put_text(out, ValueField::text, json::unquote(value));
    } else if (nests && depth < deepest_value && json::split_object(value, fields)) {
        put_bytes(out, ValueField::object, object_message(fields, depth));
    } else if (nests && depth < deepest_value && json::split_array(value, items)) {
        std::string list;
        for (const std::string_view item : items) {
            put_bytes(list, PartField::each, value_message(item, depth + 1));
        }
        put_bytes(out, ValueField::list, list);
    } else if (nests) {
        put_text(out, ValueField::json, value);
    } else if (value == "null") {
        put_number(out, ValueField::is_null, 1);
    } else if (value == "true" || value == "false") {
        put_number(out, ValueField::boolean, value == "true" ? 1 : 0);
    } else if (const auto integer = parse_number<std::int64_t>(value); integer && value != "-0") {
        put_number(out, ValueField::integer, Wire::ZigZagEncode64(*integer));
    } else {
        put_text(out, ValueField::decimal, value);
    }
    return out;
}

class ProtobufSerializer final : public Serializer {
public:
    std::string_view serialize(const RelayEvent& event, std::string& out) override {
        if (event.op == Op::message || !json::split_object(event.json, members_)) {
            out += value_message(trim(event.json), 0);
            return "application/x-protobuf; messageType=rowcast.v1.Value";
        }
        put_text(out, EntryField::id, event.id);
        put_number(out, EntryField::position, static_cast<std::uint64_t>(event.position));
        put_text(out, EntryField::op, to_string(event.op));
        put_text(out, EntryField::table, event.table);
        put_number(out, EntryField::time, static_cast<std::uint64_t>(event.time.time_since_epoch().count()));
        put_row(out, EntryField::key, "key");
        put_row(out, EntryField::old_row, "old");
        put_row(out, EntryField::new_row, "new");
        if (const auto changed = json::read_list(json::find(members_, "changed"))) {
            for (const std::string& name : *changed) {
                put_text(out, EntryField::changed, name);
            }
        }
        if (event.op == Op::gap) {
            put_text(out, EntryField::reason, json::unquote(json::find(members_, "reason")));
        }
        return "application/x-protobuf; messageType=rowcast.v1.Entry";
    }

private:
    void put_row(std::string& out, EntryField field, std::string_view member) {
        if (json::split_object(json::find(members_, member), columns_)) {
            put_bytes(out, field, object_message(columns_, 0));
        }
    }

    std::vector<json::Field> members_;
    std::vector<json::Field> columns_;
};

}  // namespace

std::shared_ptr<Serializer> make_protobuf_serializer() {
    return std::make_shared<ProtobufSerializer>();
}

}  // namespace rowcast

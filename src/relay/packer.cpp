#include "relay/packer.hpp"

#include "base/json.hpp"
#include "relay/headers.hpp"
#include "watch/json_line.hpp"

namespace rowcast {

std::span<SinkRecord> Parcel::seal() {
    for (std::size_t index = 0, start = 0; index < records.size(); start = header_ends[index++]) {
        records[index].headers = std::span{headers}.subspan(start, header_ends[index] - start);
    }
    return records;
}

void Parcel::clear() {
    records.clear();
    headers.clear();
    header_ends.clear();
    text = {};
}

RelayEvent Packer::describe(const detail::RawChange& change, const RelaySource& source, Arena& text) {
    RelayEvent event{.id = text.keep(Origin{change.position, change.stamp, change.index, {}, {}, change.mark}.id()),
                     .relay = source.relay,
                     .feed = source.feed,
                     .op = change.op,
                     .position = change.position,
                     .time = change.time};
    if (change.op == Op::message) {
        event.type = text.keep(change.source);
        event.json = change.body.empty() ? "null" : change.body;
        if (change.message_key.data() != nullptr) {
            event.key = text.keep(change.message_key);
        }
        return event;
    }
    event.table = change.source.empty() ? source.table : text.keep(change.source);
    line_.clear();
    append_json_line(line_, change);
    event.json = line_;
    if (change.key.present) {
        scratch_.clear();
        append_json(scratch_, change.key);
        event.key = text.keep(scratch_);
    }
    return event;
}

void Packer::add_headers(const RelayEvent& event, const SinkRecord& record, std::string_view published,
                         Parcel& parcel) {
    for (const SinkRecord::Header& own : {SinkRecord::Header{header::id, event.id},
                                          {header::op, to_string(event.op)},
                                          {header::table, event.table},
                                          {header::type, event.type},
                                          {header::content_type, record.content_type},
                                          {header::content_encoding, record.content_encoding}}) {
        if (!own.value.empty()) {
            parcel.headers.push_back(own);
        }
    }
    if (!published.empty() && json::split_object(published, fields_)) {
        for (const json::Field& field : fields_) {
            if (field.value != "null") {
                parcel.headers.push_back({parcel.text.keep(travelling_name(json::unescape(field.name))),
                                          parcel.text.keep(json::unquote(field.value, scratch_))});
            }
        }
    }
    parcel.header_ends.push_back(parcel.headers.size());
}

void Packer::pack(const detail::RawChange& change, const RelaySource& source, Parcel& parcel) {
    const std::lock_guard lock{mutex_};
    Arena& text = parcel.text;
    const RelayEvent event = describe(change, source, text);
    SinkRecord record{.id = event.id, .relay = event.relay, .key = event.key};
    body_.clear();
    record.content_type = text.keep(serializer_->serialize(event, body_));
    if (compressor_) {
        scratch_.clear();
        record.content_encoding = text.keep(compressor_->compress(body_, scratch_));
    }
    record.body = text.keep(compressor_ ? scratch_ : body_);
    scratch_.clear();
    topic_.append(scratch_, event);
    record.topic = text.keep(scratch_);
    add_headers(event, record, change.headers, parcel);
    parcel.records.push_back(record);
}

}  // namespace rowcast

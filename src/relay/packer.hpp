#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/arena.hpp"
#include "relay/topic.hpp"
#include "rowcast/detail/raw_change.hpp"
#include "rowcast/sink.hpp"

namespace rowcast {

/// Where a relay's entries come from.
struct RelaySource {
    std::string relay;
    std::string feed;
    /// For a default feed, its table.
    std::string table{};
};

/// Records, with the text that they point into.
struct Parcel {
    /// Their `headers` are set by `seal`.
    std::vector<SinkRecord> records;
    std::vector<SinkRecord::Header> headers;
    /// Where each record's headers end.
    std::vector<std::size_t> header_ends;
    Arena text;

    std::span<SinkRecord> seal();
    void clear();
};

/// Turns changes into records. Does no I/O. Thread-safe.
class Packer {
public:
    /// `compressor` may be null.
    Packer(TopicTemplate topic, std::shared_ptr<Serializer> serializer, std::shared_ptr<Compressor> compressor)
        : topic_(std::move(topic)), serializer_(std::move(serializer)), compressor_(std::move(compressor)) {}

    /// Adds a record to `parcel`, unless the serializer or the compressor throws.
    void pack(const detail::RawChange& change, const RelaySource& source, Parcel& parcel);

private:
    RelayEvent describe(const detail::RawChange& change, const RelaySource& source, Arena& text);
    void add_headers(const RelayEvent& event, const SinkRecord& record, std::string_view published, Parcel& parcel);

    const TopicTemplate topic_;
    const std::shared_ptr<Serializer> serializer_;
    const std::shared_ptr<Compressor> compressor_;
    std::mutex mutex_;
    std::string line_, body_, scratch_;
    std::vector<detail::Field> fields_;
};

}  // namespace rowcast

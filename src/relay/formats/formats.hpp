#pragma once

#include <memory>

#include "rowcast/relay.hpp"

namespace rowcast {

inline constexpr std::string_view cloudevents_type = "application/cloudevents+json";

std::shared_ptr<Serializer> make_serializer(BodyFormat format);
/// Writes the messages of proto/rowcast.proto.
std::shared_ptr<Serializer> make_protobuf_serializer();

/// Null for `Compression::none`.
std::shared_ptr<Compressor> make_compressor(Compression compression);

}  // namespace rowcast

#pragma once

#include <sqlite3.h>

#include <string_view>

#include "rowcast/publish.hpp"

namespace rowcast::sqlite {

/// For rowcast's own use.
void append(sqlite3* connection, std::string_view schema, std::string_view feed, detail::Publication publication);

/// Publishes on the caller's connection, so that the message commits or rolls back with its transaction. The payload
/// is as for Publisher::publish, and `schema` as in DatabaseOptions. Throws Error.
template <class T>
void publish(sqlite3* connection, std::string_view feed, const T& payload, Envelope envelope = {},
             std::string_view schema = "rowcast") {
    append(connection, schema, feed, detail::publication(payload, std::move(envelope)));
}

}  // namespace rowcast::sqlite

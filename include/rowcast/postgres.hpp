#pragma once

#include <libpq-fe.h>

#include <string_view>

#include "rowcast/publish.hpp"

namespace rowcast::postgres {

/// For rowcast's own use.
void append(PGconn* connection, std::string_view schema, std::string_view feed, detail::Publication publication);

/// Publishes on the caller's connection, so that the message commits or rolls back with its transaction. The payload
/// is as for Publisher::publish, and `schema` as in DatabaseOptions. Throws Error, and then the transaction has failed
/// too.
template <class T>
void publish(PGconn* connection, std::string_view feed, const T& payload, Envelope envelope = {},
             std::string_view schema = "rowcast") {
    append(connection, schema, feed, detail::publication(payload, std::move(envelope)));
}

}  // namespace rowcast::postgres

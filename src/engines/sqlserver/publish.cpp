#include <fmt/core.h>

#include "engines/sqlserver/connection.hpp"
#include "feed/message.hpp"
#include "rowcast/sqlserver.hpp"

namespace rowcast::sqlserver {

void append(SQLHDBC connection, std::string_view schema, std::string_view feed, detail::Publication publication) {
    const Message message = to_message(std::move(publication));
    Connection{connection}.query(fmt::format("EXEC [{}].publish $1, $2, $3, $4, $5", schema_name(schema)),
                                 {feed, message.key, message.payload, message.type, message.headers});
}

}  // namespace rowcast::sqlserver

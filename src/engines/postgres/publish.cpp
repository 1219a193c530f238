#include <array>

#include "base/errors.hpp"
#include "engines/postgres/connection.hpp"
#include "feed/message.hpp"
#include "rowcast/postgres.hpp"

namespace rowcast::postgres {

void append(PGconn* connection, std::string_view schema, std::string_view feed, detail::Publication publication) {
    const Message message = to_message(std::move(publication));
    // The texts go as bytes, because the caller's connection may have any client encoding.
    const std::string sql =
        fmt::format("SELECT \"{0}\".publish({1}$1{2}, {1}$2{2}, {1}$3{2}, {1}$4{2}, {1}$5{2}::pg_catalog.json)",
                    schema_name(schema), "pg_catalog.convert_from(", ", 'UTF8')");
    const std::array<std::optional<std::string_view>, 5> texts{feed, message.key, message.payload, message.type,
                                                               message.headers};
    std::array<const char*, texts.size()> values{};
    std::array<int, texts.size()> lengths{};
    std::array<int, texts.size()> binary{};
    for (std::size_t index = 0; index < texts.size(); ++index) {
        values.at(index) = texts.at(index).value_or(std::string_view{}).data();
        lengths.at(index) = static_cast<int>(texts.at(index).value_or("").size());
        binary.at(index) = 1;
    }
    const Reply reply{
        PQexecParams(connection, sql.c_str(), texts.size(), nullptr, values.data(), lengths.data(), binary.data(), 0)};
    if (reply.get() == nullptr) {
        fail(ErrorKind::connection, "Cannot publish on this connection: {}", PQerrorMessage(connection));
    }
    if (PQresultStatus(reply.get()) != PGRES_TUPLES_OK) {
        throw error_of(reply);
    }
}

}  // namespace rowcast::postgres

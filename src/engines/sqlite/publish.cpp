#include "base/errors.hpp"
#include "feed/message.hpp"
#include "rowcast/sqlite.hpp"

namespace rowcast::sqlite {

void append(sqlite3* connection, std::string_view schema, std::string_view feed, detail::Publication publication) {
    Message message = to_message(std::move(publication));
    const std::string sql = fmt::format("INSERT INTO \"{}_publish\" VALUES (?, ?, ?, ?, ?)", schema_name(schema));
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection, sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) {
        fail(ErrorKind::missing, "Cannot publish to feed {}; is it declared? SQLite: {}", feed,
             sqlite3_errmsg(connection));
    }
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement{prepared, &sqlite3_finalize};
    using Text = std::optional<std::string>;
    int slot = 0;
    for (const Text& value :
         {Text{feed}, message.key, Text{std::move(message.payload)}, message.type, message.headers}) {
        sqlite3_bind_text(prepared, ++slot, value ? value->c_str() : nullptr, -1,
                          SQLITE_TRANSIENT);  // NOLINT(performance-no-int-to-ptr)
    }
    if (const int code = sqlite3_step(prepared); code != SQLITE_DONE) {
        fail((code & 0xFF) == SQLITE_BUSY ? ErrorKind::busy : ErrorKind::database,
             "Cannot publish to feed {}. SQLite: {}", feed, sqlite3_errmsg(connection));
    }
}

}  // namespace rowcast::sqlite

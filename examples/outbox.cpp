// Publishes events: one inside the application's own transaction, and one by itself.
#include <rowcast/sqlite.hpp>

#include <iostream>

struct OrderPaid {
    int order;
    rowcast::Decimal total;
};
BOOST_DESCRIBE_STRUCT(OrderPaid, (), (order, total))

int main(int count, char** arguments) try {
    sqlite3* connection = nullptr;
    if (count != 2 || sqlite3_open_v2(arguments[1], &connection, SQLITE_OPEN_READWRITE, nullptr) != SQLITE_OK) {
        std::cerr << "Usage: outbox SQLITE_FILE\n";
        return 2;
    }
    const rowcast::Database db{arguments[1]};
    rowcast::declare_feed(db, "order_events");

    sqlite3_exec(connection, "BEGIN; UPDATE orders SET status = 'paid' WHERE id = 42", nullptr, nullptr, nullptr);
    rowcast::sqlite::publish(connection, "order_events", OrderPaid{42, rowcast::Decimal{"19.90"}}, {.key = "42"});
    sqlite3_exec(connection, "COMMIT", nullptr, nullptr, nullptr);
    sqlite3_close(connection);

    rowcast::Publisher publisher{db, "order_events"};
    publisher.publish(rowcast::Json{R"({"day":"closed"})"}, {.type = "DayClosed"}).get();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

// Sends every change of `customers` to a broker, including those made while it was not running.
// Usage: relay DB kafka://127.0.0.1:9092/shop.{table}      Remove the relay with: rowcast drop DB customers-out

#include <rowcast/rowcast.hpp>

#include <iostream>

int main(int argc, char** argv) try {
    const rowcast::Database db{argc > 1 ? argv[1] : "shop.db"};
    const auto relay = rowcast::relay(
        db, {.name = "customers-out",
             .tables = {"customers"},
             .to = {.url = argc > 2 ? argv[2] : "redis://127.0.0.1/customers"},
             .watch = {.on_error = [](const rowcast::Error& error) { std::cerr << error.what() << '\n'; }}});
    std::cerr << "live: press Enter to stop\n";
    std::cin.get();
    std::cout << relay.status().delivered << " delivered\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

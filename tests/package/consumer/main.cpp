#include <rowcast/rowcast.hpp>

#include <iostream>

int main(int /*count*/, char** arguments) {
    const auto print = [](const rowcast::Change<rowcast::Row>& change) { std::cout << change.row.json() << std::endl; };
    const auto watch = rowcast::watch(rowcast::Database{arguments[1]}, "customers", print);
    std::cerr << "live\n";
    std::cin.get();
}

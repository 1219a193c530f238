// A relay with its own sink and serializer: a line on standard output for each change of `customers`.
// Remove the relay with: rowcast drop DB customers-lines

#include <rowcast/rowcast.hpp>

#include <iostream>

class Summary final : public rowcast::Serializer {
public:
    std::string_view serialize(const rowcast::RelayEvent& event, std::string& out) override {
        out.append(rowcast::to_string(event.op)).append(" ").append(event.key.value_or("-"));
        return "text/plain";
    }
};

class Lines final : public rowcast::Sink {
public:
    void send(std::span<rowcast::SinkRecord> records, const std::stop_token& /*stop*/) override {
        std::cout.clear();
        for (rowcast::SinkRecord& record : records) {
            if (!(std::cout << record.id << ' ' << record.body << std::endl)) {
                throw std::runtime_error("cannot write");  // An outage: the rest is sent again after a pause.
            }
            record.delivered = true;
        }
    }
};

int main(int argc, char** argv) try {
    const rowcast::Database db{argc > 1 ? argv[1] : "shop.db"};
    const auto relay = rowcast::relay(db, {.name = "customers-lines",
                                           .tables = {"customers"},
                                           .sink = std::make_shared<Lines>(),
                                           .serializer = std::make_shared<Summary>()});
    std::cerr << "live: press Enter to stop\n";
    std::cin.get();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

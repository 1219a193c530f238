#include "relay/sinks/pipelined_sink.hpp"
#include "support/fixture.hpp"

namespace rowcast::testing {
namespace {

/// Notes the keys of each wave.
class WaveRecorder final : public PipelinedSink {
public:
    explicit WaveRecorder(bool keeps_order)
        : PipelinedSink(SinkAddress{{.url = "nats://127.0.0.1/subject"}}, {}, keeps_order) {}

    Words waves_for(std::string_view keys) {
        std::vector<SinkRecord> records(keys.size());
        for (std::size_t index = 0; index < keys.size(); ++index) {
            records[index].key = keys.substr(index, 1);
        }
        send(records, {});
        return waves_;
    }

private:
    void connect() override {}
    void disconnect() noexcept override {}
    void post(SinkRecord& record, std::size_t place) override {
        (place == 0 ? waves_.emplace_back() : waves_.back()) += record.key.value_or("");
    }
    void settle(std::span<SinkRecord> /*wave*/, Patience& /*patience*/) override {}

    Words waves_;
};

}  // namespace

TEST(Waves, NoTwoOfAKeyAreInFlightWhereTheBrokerCouldTakeOnlyTheSecond) {
    EXPECT_THAT(WaveRecorder{false}.waves_for("xabcabb"), ElementsAre("x", "abc", "ab", "b"));
    EXPECT_THAT(WaveRecorder{true}.waves_for("xabcabb"), ElementsAre("x", "abcabb"));
}

}  // namespace rowcast::testing

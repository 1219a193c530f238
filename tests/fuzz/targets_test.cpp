#include "fuzz/targets.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/bytes.hpp"

namespace rowcast::testing {

TEST(Parsers, SurviveMutationsOfTheirSeeds) {
    std::mt19937 random{20270102};
    for (const auto& [name, target] : fuzz_targets()) {
        for (int round = 0; round < 20'000; ++round) {
            std::string input = target.seeds[random() % target.seeds.size()];
            for (auto changes = random() % 4; changes > 0 && !input.empty(); --changes) {
                const char byte = random() % 2 == 0 ? static_cast<char>(random()) : input[random() % input.size()];
                input.replace(random() % input.size(), random() % 3, random() % 3, byte);
            }
            ASSERT_NO_THROW(target.run(input)) << name << " " << to_hex(input);
        }
    }
}

}  // namespace rowcast::testing

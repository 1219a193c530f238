// libFuzzer's way into the target that ROWCAST_FUZZ names. The seeds go into the folder that is its last argument.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "fuzz/targets.hpp"

namespace {

const rowcast::testing::FuzzTarget* chosen_target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
    const char* name = std::getenv("ROWCAST_FUZZ");
    chosen_target = &rowcast::testing::fuzz_targets().at(name != nullptr ? name : "");
    int number = 0;
    for (const std::string& seed : chosen_target->seeds) {
        std::ofstream{std::string{(*arguments)[*count - 1]} + "/seed" + std::to_string(++number)} << seed;
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    chosen_target->run({reinterpret_cast<const char*>(data), size});
    return 0;
}

// The problems in test/cases/gpu, which between them reach every GPU instance.
#pragma once

#include <string>
#include <vector>

namespace convops::test {

struct GpuCase {
    std::string problem;   // JSON
    std::string variants;  // the line's `instances`: a pattern for the last part of their names
};

// Each line in every direction, dtype and layout, apart from those that it sets itself. One
// with `int8` goes forward, in u8 and s8. The emulator leaves out those with `hardware_only`.
std::vector<GpuCase> gpu_cases();

// CONVOPS_TEST_INSTANCES, a pattern for whole names that narrows a test; "*" by default.
std::string wanted_instances();

// Says why, and exits with the status that ctest takes for a skip.
[[noreturn]] void skip_tests(const std::string& reason);

}  // namespace convops::test

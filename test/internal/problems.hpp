// The problems that tests walk the catalog with.
#pragma once

#include <vector>

#include "core/base/json.hpp"
#include "core/problem/problem_json.hpp"
#include "core/verify/test_bench.hpp"

namespace convops::test {

using namespace core;

struct Case {
    Json problem;
    TestSetup setup;
};

// The objects of a JSON Lines file under the source tree.
std::vector<Json> read_problems(const std::string& path);

// The problem in each of its directions, dtypes and layouts.
std::vector<Json> variations(const Json& problem);

// The forward problem in u8 and s8, in each layout.
std::vector<Json> quantized_variations(const Json& problem);

// Applies the `fill` and `view` notes.
Case make_case(Json problem);

// A valid problem of any operation, with any padding, strides and epilogue.
Case random_case(uint64_t seed);

// The same in 8 bits, with any of the other types, zero points and scales.
Case random_quantized_case(uint64_t seed);

}  // namespace convops::test

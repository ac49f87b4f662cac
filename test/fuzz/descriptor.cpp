// A valid descriptor, with any of its fields then set to small, huge or arbitrary values.
#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <cstddef>

#include "exercise.hpp"

namespace {

int64_t any_number(FuzzedDataProvider& input) {
    const int64_t small = input.ConsumeIntegralInRange(-2, 20);
    switch (input.ConsumeIntegralInRange(0, 5)) {
        case 0:
            return (int64_t{1} << input.ConsumeIntegralInRange(0, 62)) + small;
        case 1:
            return input.ConsumeIntegral<int64_t>();
        default:
            return small;
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
    FuzzedDataProvider input(bytes, size);
    convops_problem_desc desc{.struct_size = sizeof desc,
                              .op = input.ConsumeIntegralInRange<int32_t>(0, CONVOPS_OP_LP_POOL),
                              .direction = input.ConsumeIntegralInRange(0, 2),
                              .dtype = input.ConsumeIntegralInRange<int32_t>(0, CONVOPS_F8_E5M2),
                              .layout = input.ConsumeIntegralInRange(0, 2),
                              .spatial_rank = input.ConsumeIntegralInRange(1, 3),
                              .batch = 1,
                              .in_channels = 16,
                              .out_channels = 16};
    const bool is_adaptive =
        desc.op == CONVOPS_OP_ADAPTIVE_MAX_POOL || desc.op == CONVOPS_OP_ADAPTIVE_AVG_POOL;
    for (int64_t i = 0; i < desc.spatial_rank; ++i) {
        desc.input_size[i] = 9;
        (is_adaptive ? desc.output_size : desc.kernel)[i] = 3;
    }
    std::array<int64_t, 5> strides{};
    convops_operand_desc operand{.struct_size = sizeof operand, .strides = strides.data()};
    const convops_operand_desc* const operands = &operand;
    if (input.ConsumeBool()) {
        operand.role = input.ConsumeIntegralInRange(-1, CONVOPS_GRAD_MASK + 1);
        for (int64_t& stride : strides) stride = any_number(input);
        desc.operands = &operands;
        desc.operand_count = 1;
    }
    while (input.remaining_bytes() > 0) {
        constexpr size_t kWords = offsetof(convops_problem_desc, operands) / 8;
        constexpr size_t kLaterWords = (sizeof desc - offsetof(convops_problem_desc, scale)) / 8;
        size_t word = input.ConsumeIntegralInRange<size_t>(1, kWords + kLaterWords - 1);
        if (word >= kWords) word += 2;  // past the operands and their count
        const int64_t value = any_number(input);
        std::memcpy(reinterpret_cast<char*>(&desc) + 8 * word, &value, sizeof value);
    }
    exercise([&](convops_problem** problem, convops_error* error) {
        return convops_problem_create(&desc, problem, error);
    });
    return 0;
}

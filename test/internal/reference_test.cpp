// The reference against values worked out from the definitions, and the check against planted
// faults.
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {
namespace {

using Values = std::vector<float>;

// The whole result, where a and b are the operands that the problem reads, in the order of kSlots.
Values reference(const char* json, Values a, Values b = {}, Values bias = {}) {
    const Problem problem = resolve_json(parse_json(json)).problem;
    Buffers buffers{.bias = bias.data()};
    Values* next = &a;
    for (const int slot : {kSlotX, kSlotW, kSlotY}) {
        if (kSlots[slot].is_written(problem) || !(problem.*kSlots[slot].tensor).present()) continue;
        buffers.*kSlots[slot].buffer = std::exchange(next, &b)->data();
    }
    Values result;
    for (int64_t i = 0; i < problem.result().size(); ++i) {
        const Coord at = problem.result().coord(i);
        result.push_back(static_cast<float>(reference_result(problem, buffers, at).value));
    }
    return result;
}

// Verifies the problem, with sabotage before the run or after it.
template <class Before, class After>
Fault verify_with(const std::string& json, Before before, After after) {
    const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(parse_json(json)));
    const Problem& problem = resolved->problem;
    const Plan plan(cpu_context(), resolved, {}, select(cpu_context(), problem, {}));
    const TestBench bench(*cpu_context().device, problem, {});
    const TestBench::Entry entry = bench.enter(plan);
    before(problem, bench.host());
    bench.run(entry);
    after(static_cast<float*>(bench.host().result(problem)), problem.result().size());
    return bench.compare(entry);
}

std::span<float> floats(void* data, const Tensor& tensor) {
    return {static_cast<float*>(data), static_cast<size_t>(tensor.size())};
}

}  // namespace

TEST_CASE("the reference convolves as the definition says", "[reference]") {
    // Padded: 0 1 2 3 4 5. Windows two apart, with taps two apart: (0, 2) and (2, 4).
    CHECK(reference(R"({"op":"conv","input":[1,1,5],"out_channels":1,"kernel":2,"stride":2,
                        "dilation":2,"pad":1,"pad_end":0})",
                    {1, 2, 3, 4, 5}, {10, 1}) == Values{2, 24});
    CHECK(reference(R"({"op":"conv","input":[1,2,2,2],"out_channels":2,"kernel":2,"groups":2,
                        "bias":true,"alpha":2,"activation":"relu"})",
                    {1, 2, 3, 4, 5, 6, 7, 8}, {1, 0, 0, 1, 0, -1, -1, 0},
                    {3, 20}) == Values{13, 0});
    // Each gradient of the output spreads (1, 2, 3) over its window; the windows share one input.
    CHECK(reference(R"({"op":"conv","direction":"bwd_data","input":[1,1,6],"out_channels":1,
                        "kernel":3,"stride":2})",
                    {1, 2, 3}, {10, 100}) == Values{10, 20, 130, 200, 300, 0});
    CHECK(reference(R"({"op":"conv","direction":"bwd_weight","input":[1,1,5],"out_channels":1,
                        "kernel":3,"stride":2})",
                    {1, 2, 3, 4, 5}, {10, 100}) == Values{310, 420, 530});
    // The same spreading, less one element of padding in front and none behind.
    CHECK(reference(R"({"op":"conv_transpose","input":[1,1,2],"out_channels":1,"kernel":3,
                        "stride":2,"pad":1,"output_padding":1})",
                    {1, 2, 3}, {10, 100}) == Values{20, 130, 200, 300});
}

TEST_CASE("the reference pools as the definition says", "[reference]") {
    CHECK(reference(R"({"op":"max_pool","input":[1,1,5],"kernel":2,"ceil_mode":true})",
                    {3, -1, -4, -2, -5}) == Values{3, -2, -5});
    // Windows (pad, 6, 12), (12, 3, 9) and (9, pad, overhang).
    CHECK(reference(R"({"op":"avg_pool","input":[1,1,4],"kernel":3,"stride":2,"pad":1,
                        "ceil_mode":true})",
                    {6, 12, 3, 9}) == Values{6, 8, 4.5});
    CHECK(reference(R"({"op":"avg_pool","input":[1,1,4],"kernel":3,"stride":2,"pad":1,
                        "count_include_pad":false})",
                    {6, 12, 3, 9}) == Values{9, 8});
    // Windows [0, 2), [1, 4) and [3, 5).
    CHECK(reference(R"({"op":"adaptive_avg_pool","input":[1,1,5],"output_size":3})",
                    {2, 4, 6, 8, 12}) == Values{3, 6, 10});
    CHECK(reference(R"({"op":"adaptive_avg_pool","direction":"bwd_data","input":[1,1,5],
                        "output_size":3})",
                    {2, 6, 10}) == Values{1, 3, 2, 7, 5});
}

TEST_CASE("the check catches planted faults", "[reference]") {
    const std::string direction = GENERATE("fwd", "bwd_data", "bwd_weight");
    const std::string json = R"({"op":"conv","input":[4,32,28,28],"out_channels":32,"kernel":3,
                                 "pad":1,"direction":")" +
                             direction + "\"}";
    INFO(direction);
    const auto none = [](const auto&...) {};
    const auto fault = [&](auto before, auto after) {
        return verify_with(json, before, after).value_or("passed");
    };
    CHECK(fault(none, none) == "passed");

    CHECK_HOLDS(fault(none, [](float* result, int64_t size) { std::fill_n(result, size, 0.0F); }),
                "should be");
    CHECK_HOLDS(fault(none, [](float* result, int64_t size) { result[size] = 0; }), "beside");
    CHECK(fault(none, [](float* result, int64_t size) { result[size / 3] = NAN; }) != "passed");

    const auto drop_one_tap = [](const Problem& problem, const Buffers& host) {
        // Of the weights, one tap of one channel; or of a weight gradient's sums, one pixel.
        const Tensor& tensor = problem.reads_weights() ? problem.w : problem.y;
        const std::span<float> data = floats(problem.reads_weights() ? host.w : host.y, tensor);
        for (int64_t c = 0; c < 32; ++c) data[tensor.offset({c % tensor.dims[0], c, 0, 1, 1})] = 0;
    };
    CHECK_HOLDS(fault(drop_one_tap, none), "should be");

    const auto round_to_tf32 = [](const Problem& problem, const Buffers& host) {
        for (float& value : floats(host.source(problem), problem.source())) {
            value = std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU);
        }
    };
    CHECK_HOLDS(fault(round_to_tf32, none), "should be");
}

}  // namespace convops::test

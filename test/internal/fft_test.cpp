// Convolution by Fourier transforms: long kernels of any geometry, and what a block shares.
#include <random>

#include "core/verify/reference.hpp"
#include "cramped_cpu.hpp"
#include "testing.hpp"
#include "unkind_data.hpp"
#include "walk.hpp"

namespace convops::test {
namespace {

const Options kFftOptions{.instance = "*fft_*", .math = kWinogradMath, .threads = 2};

std::shared_ptr<const ResolvedProblem> resolve_shared(const Json& json) {
    return std::make_shared<const ResolvedProblem>(resolve_json(json));
}

// The windows are long, and the images from smaller than one to several blocks.
Json random_long_kernel(uint64_t seed) {
    std::mt19937_64 engine(mix_bits(seed));
    const auto between = [&](int64_t low, int64_t high) {
        return low + static_cast<int64_t>(engine() % (high - low + 1));
    };
    const auto pick = [&]<class T>(std::initializer_list<T> choices) {
        return choices.begin()[engine() % choices.size()];
    };
    const auto [groups, inputs, outputs] = pick({std::array{1, 1, 1},
                                                 {3, 1, 1},
                                                 {21, 1, 1},
                                                 {5, 1, 2},
                                                 {7, 3, 2},
                                                 {1, 2, 19},
                                                 {2, 17, 3},
                                                 {1, 35, 5}});
    Json p = {{"op", pick({"conv", "conv", "conv_transpose"})},
              {"input", {between(1, 3), groups * inputs}},
              {"out_channels", groups * outputs},
              {"groups", groups},
              {"bias", between(0, 1) == 1},
              {"addend", between(0, 2) == 0}};
    const int64_t rank = pick({1, 1, 2, 2, 3});
    const int64_t longest = std::array{700, 20, 6}[rank - 1];
    for (int64_t a = 0; a < rank; ++a) {
        const int64_t kernel = a > 0 && between(0, 7) == 0 ? 1 : between(longest / 5 + 1, longest);
        const int64_t dilation = pick({1, 1, 1, 1, 2, 3});
        const int64_t span = (kernel - 1) * dilation;
        p["input"].push_back(between(longest / 2, longest * pick({1, 3, 6})));
        p["kernel"].push_back(kernel);
        p["stride"].push_back(pick({1, 1, 1, 1, 2, 3}));
        p["dilation"].push_back(dilation);
        for (const char* side : {"pad", "pad_end"}) {
            p[side].push_back(pick({span / 2, span, between(-2, span + 3)}));
        }
    }
    if (p["op"] == "conv") p["pad_with"] = pick({"zeros", "zeros", "replicate", "circular"});
    const std::vector<Json> all = variations(p, std::array{DType::kF32, DType::kBF16, DType::kF64});
    return all[engine() % all.size()];
}

// Returns how many instances took the problem.
int64_t check_fft_instances(const Context& context, const Json& json, uint64_t seed) {
    constexpr int64_t kMostElements = 200'000;
    Options options = kFftOptions;
    std::shared_ptr<const ResolvedProblem> resolved;
    std::vector<Candidate> candidates;
    try {
        resolved = resolve_shared(json);
        options.threads = std::array{1, 2, 3, 8}[seed % 4];
        options.packed_weights = resolved->problem.reads_weights() && seed % 8 < 4;
        candidates = find_candidates(context, resolved->problem, options);
    } catch (const Failure& failure) {
        REQUIRE((failure.status() == Status::kInvalid || failure.status() == Status::kUnsupported));
        return 0;
    }
    const Problem& problem = resolved->problem;
    if (problem.x.size() + problem.y.size() > kMostElements) return 0;
    const TestBench bench(*context.device, problem, {.seed = seed, .reference_budget = 2e6});
    for (const Candidate& candidate : candidates) {
        INFO(json.dump() << " on " << candidate.instance->name() << ", seed " << seed);
        const Plan plan(context, resolved, options, {candidate, Source::kNamed});
        if (const Fault fault = bench.verify(bench.enter(plan))) FAIL(*fault);
    }
    return std::ssize(candidates);
}

// Two samples of three channels, each of which has a filter of its own.
class FilterBank {
public:
    static constexpr int64_t kTaps = 100;
    static constexpr int64_t kLength = 20'000;
    static constexpr int64_t kLongestBlock = 64 * kTaps;

    explicit FilterBank(const char* layout)
        : resolved_(resolve_shared({{"input", {2, 3, kLength}},
                                    {"out_channels", 3},
                                    {"groups", 3},
                                    {"kernel", kTaps},
                                    {"layout", layout}})),
          problem_(resolved_->problem),
          w_(filled(problem_.w, as_it_is, 2)) {}

    // Calls judge(at, result, reference, accuracy) for results of each instance, and needs true.
    template <class Judge>
    void check(Change input, Judge judge) {
        constexpr int64_t kSampleStep = 13;
        std::vector<float> x = filled(problem_.x, input, 1);
        std::vector<float> y(problem_.y.size());
        const Buffers buffers{.x = x.data(), .w = w_.data(), .y = y.data()};
        std::vector<std::pair<Coord, ReferenceValue>> samples;
        for (int64_t i = 0; i < problem_.y.size(); i += kSampleStep) {
            const Coord at = problem_.y.coord(i);
            samples.emplace_back(at, reference_result(problem_, buffers, at));
            largest_magnitude_ = std::max(largest_magnitude_, samples.back().second.magnitude);
        }
        for (const Candidate& candidate : find_candidates(cpu_context(), problem_, kFftOptions)) {
            const Plan plan(cpu_context(), resolved_, kFftOptions, {candidate, Source::kNamed});
            std::vector<std::byte> workspace(plan.workspace_bytes());
            plan.run(buffers, workspace.data(), plan.workspace_bytes(), nullptr);
            INFO(candidate.instance->name());
            CHECK(std::ranges::all_of(samples, [&](const auto& sample) {
                const auto& [at, expected] = sample;
                return judge(at, y[problem_.y.offset(at)], expected.value,
                             candidate.requirements.accuracy);
            }));
        }
    }

    double bound(const Accuracy& accuracy) const {
        return 0x1p-24 * accuracy.error_factor * largest_magnitude_;
    }

private:
    std::shared_ptr<const ResolvedProblem> resolved_;
    const Problem& problem_;
    std::vector<float> w_;
    double largest_magnitude_ = 0;
};

constexpr Coord kEvent{1, 1, 0, 0, FilterBank::kLength / 2};

bool is_near_event(const Coord& at) {
    return at[0] == kEvent[0] && at[1] == kEvent[1] &&
           std::abs(at[4] - kEvent[4]) < FilterBank::kLongestBlock;
}

std::string chosen_for(const Json& json, int64_t math) {
    const Problem problem = resolve_json(json).problem;
    const Options options{.math = math, .threads = 2};
    return select(cpu_context(), problem, options).candidate.instance->id().variant;
}

}  // namespace

TEST_CASE("random long kernels pass on every FFT instance", "[fft]") {
    const Context cramped = make_context(
        built_catalog(), std::make_shared<CrampedCpu>(cpu_context().device->info().isa.c_str()));
    int64_t checked = 0;
    for (int64_t seed = 0; seed < scaled(150); ++seed) {
        checked += check_fft_instances(seed % 3 == 0 ? cramped : cpu_context(),
                                       random_long_kernel(seed), seed);
    }
    CHECK(checked >= scaled(150));
}

TEST_CASE("windows that lie almost all on padding are left to direct sums", "[fft]") {
    Json layer = parse_json(R"({"input":[1,1,2,3,3],"out_channels":16,"kernel":[2,5,3],
                                "stride":[1,1,2],"pad":[1,2,1],"pad_end":[1,261,1]})");
    CHECK(check_fft_instances(cpu_context(), layer, 1) == 0);
    layer["input"] = {1, 1, 20, 30, 30};
    layer["pad_end"] = layer["pad"];
    CHECK(check_fft_instances(cpu_context(), layer, 1) > 0);
}

TEST_CASE("a value that is not finite spoils its windows, and only its own blocks", "[fft]") {
    FilterBank bank(GENERATE("channels_first", "channels_last"));
    const Change inputs[] = {[](float x, const Coord& at) { return at == kEvent ? NAN : x; },
                             [](float x, const Coord& at) { return at == kEvent ? INFINITY : x; }};
    for (const Change input : inputs) {
        bank.check(input, [](const Coord& at, float got, double expected, const Accuracy&) {
            if (!std::isfinite(expected)) return !std::isfinite(got);
            return is_near_event(at) || std::abs(got - expected) < 1e-4;
        });
    }
}

TEST_CASE("silence has the errors of a loud passage in its block, and else none", "[fft]") {
    FilterBank bank(GENERATE("channels_first", "channels_last"));
    const Change click = [](float x, const Coord& at) {
        const Coord start{at[0], at[1], 0, 0, at[4] / 50 * 50};
        return start == kEvent ? x * 1e6F : 0;
    };
    bank.check(click, [&](const Coord& at, float got, double expected, const Accuracy& accuracy) {
        return is_near_event(at) ? std::abs(got - expected) <= bank.bound(accuracy) : got == 0;
    });
}

TEST_CASE("the transforms' memory does not grow with the signal", "[fft]") {
    const Json layer{{"input", {1, 4, 1 << 20}},
                     {"out_channels", 4},
                     {"groups", GENERATE(1, 4)},
                     {"kernel", 1000},
                     {"direction", GENERATE("fwd", "bwd_data", "bwd_weight")}};
    Json longer = layer;
    longer["input"][2] = 1 << 28;
    Options options = kFftOptions;
    options.instance = "*fft_8x";
    options.threads = 1;
    const auto bytes = [&](const Json& json) {
        const Choice choice = select(cpu_context(), resolve_json(json).problem, options);
        return choice.candidate.workspace_bytes(options);
    };
    CHECK(bytes(longer) == bytes(layer));
}

TEST_CASE("long kernels are transformed, with the permission, and short ones are not", "[fft]") {
    const auto [text, is_long] = GENERATE(table<const char*, bool>(
        {{R"({"input":[1,1,100000],"out_channels":1,"kernel":1500})", true},
         {R"({"input":[2,64,3000],"out_channels":64,"groups":64,"kernel":3000,"pad":2999})", true},
         {R"({"input":[1,16,9000],"out_channels":24,"kernel":200})", true},
         {R"({"input":[1,3,400,300],"out_channels":3,"groups":3,"kernel":45,"pad":22})", true},
         {R"({"input":[1,96,56,56],"out_channels":96,"groups":96,"kernel":5,"pad":2})", false},
         {R"({"input":[1,3,224,224],"out_channels":64,"kernel":7,"stride":2,"pad":3})", false},
         {R"({"input":[1,1,48000],"out_channels":514,"kernel":512,"stride":128})", false}}));
    Json layer = parse_json(text);
    layer["op"] = "conv";
    for (const Json& problem : variations(layer)) {
        if (problem["dtype"] != "f32") continue;
        INFO(problem.dump());
        CHECK(chosen_for(problem, kWinogradMath).starts_with("fft") == is_long);
        CHECK_FALSE(chosen_for(problem, kFastestMath - kWinogradMath).starts_with("fft"));
    }
}

}  // namespace convops::test

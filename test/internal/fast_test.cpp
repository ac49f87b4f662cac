// The error bounds of the fast algorithms, as docs/semantics.md gives them, on unkind data.
#include <map>

#include "core/catalog/build.hpp"
#include "core/verify/reference.hpp"
#include "testing.hpp"
#include "unkind_data.hpp"
#include "walk.hpp"

namespace convops::test {
namespace {

constexpr double kUnitRoundoff = 0x1p-24;

template <class Function>
std::vector<float> mapped(std::vector<float> values, Function function) {
    std::ranges::transform(values, values.begin(), function);
    return values;
}

class Trial {
public:
    Trial(const char* json, const Data& data)
        : resolved_(std::make_shared<const ResolvedProblem>(resolve_json(parse_json(json)))),
          problem_(resolved_->problem),
          result_(problem_.result()),
          x_(filled(problem_.x, data.x, 1)),
          other_(filled(is_gradient() ? problem_.y : problem_.w, data.other, 2)) {
        const auto square = [](float value) { return value * value; };
        const auto one = [](float) { return 1.0F; };
        std::vector squared = {mapped(x_, square), mapped(other_, square)};
        std::vector ones = {mapped(x_, one), mapped(other_, one)};
        // Of one channel of the result: the largest sum of magnitudes, and the largest two norms.
        std::map<int64_t, std::array<double, 3>> largest;
        for (int64_t i = 0; i < result_.size(); i += kSampleStep) {
            const Coord at = result_.coord(i);
            const ReferenceValue exact = reference_result(problem_, buffers(x_, other_), at);
            const double x_squares =
                reference_result(problem_, buffers(squared[0], ones[1]), at).value;
            const double other_squares =
                reference_result(problem_, buffers(ones[0], squared[1]), at).value;
            auto& [magnitude, x_norm, other_norm] = largest[channel_of(at)];
            magnitude = std::max(magnitude, exact.magnitude);
            x_norm = std::max(x_norm, std::sqrt(x_squares));
            other_norm = std::max(other_norm, std::sqrt(other_squares));
            samples_.push_back({at, exact.value});
        }
        for (Sample& sample : samples_) {
            const auto [magnitude, x_norm, other_norm] = largest[channel_of(sample.at)];
            sample.magnitude = magnitude;
            sample.norms = x_norm * other_norm;
        }
        x_ = mapped(x_, [&](float value) { return value * data.x_scale; });
        other_ = mapped(other_, [&](float value) { return value * data.other_scale; });
    }

    // Returns how many instances there were.
    int64_t check_fast_instances(const char* names = "*") {
        const Options options{.instance = names, .math = kFastestMath, .threads = 2};
        int64_t count = 0;
        for (const Candidate& candidate : find_candidates(cpu_context(), problem_, options)) {
            if (candidate.requirements.accuracy.direct) continue;
            const Plan plan(cpu_context(), resolved_, options, {candidate, Source::kNamed});
            std::vector<float> result(result_.size());
            std::vector<std::byte> workspace(plan.workspace_bytes());
            plan.run(buffers(x_, other_, result.data()), workspace.data(), plan.workspace_bytes(),
                     nullptr);
            const std::string& name = candidate.instance->name();
            INFO(name);
            CHECK(share_of_bound(result, candidate.requirements.accuracy,
                                 name.find("add_pipe") != std::string::npos) <= 1);
            ++count;
        }
        return count;
    }

private:
    static constexpr int64_t kSampleStep = 7;

    struct Sample {
        Coord at;
        double value;
        double magnitude;
        double norms;
    };

    bool is_gradient() const { return problem_.kind == Kind::kConvBwdWeight; }

    int64_t channel_of(const Coord& at) const {
        return is_gradient() ? at[0] * result_.dims[1] + at[1] : at[1];
    }

    Buffers buffers(std::vector<float>& x, std::vector<float>& other,
                    float* result = nullptr) const {
        if (is_gradient()) return {.x = x.data(), .w = result, .y = other.data()};
        return {.x = x.data(), .w = other.data(), .y = result};
    }

    // Where the bound is zero, any error makes this infinite.
    double share_of_bound(const std::vector<float>& result, const Accuracy& accuracy,
                          bool is_by_norms) const {
        double worst = 0;
        for (const Sample& sample : samples_) {
            const double error = std::abs(result[result_.offset(sample.at)] - sample.value);
            if (std::isnan(error)) return error;
            const double bound =
                accuracy.error_factor * (is_by_norms ? sample.norms : sample.magnitude) +
                accuracy.norm_factor * sample.norms;
            if (error > 0) worst = std::max(worst, error / bound);
        }
        return worst / kUnitRoundoff;
    }

    std::shared_ptr<const ResolvedProblem> resolved_;
    const Problem& problem_;
    const Tensor& result_;
    std::vector<float> x_;
    std::vector<float> other_;
    std::vector<Sample> samples_;
};

}  // namespace

TEST_CASE("the fast algorithms keep their bounds on unkind data", "[fast]") {
    const char* problem = GENERATE(
        R"({"input":[1,500,9,9],"out_channels":48,"kernel":1})",
        R"({"input":[1,32,25,25],"out_channels":48,"kernel":3,"pad":1})",
        R"({"input":[1,16,17,17],"out_channels":48,"kernel":5,"pad":2})",
        R"({"input":[1,16,30,30],"out_channels":48,"kernel":3,"stride":2,"pad":1})",
        R"({"input":[1,16,17,17],"out_channels":48,"kernel":7,"pad":3})",
        R"({"input":[1,20,300],"out_channels":48,"kernel":11,"dilation":3,"pad":15})",
        R"({"input":[1,16,8,9,9],"out_channels":48,"kernel":3,"pad":1})",
        R"({"input":[2,64,20,20],"out_channels":16,"kernel":3,"pad":1,"direction":"bwd_weight"})",
        R"({"input":[1,64,6,9,9],"out_channels":16,"kernel":3,"pad":1,"direction":"bwd_weight"})");
    for (const Data& data : kData) {
        INFO(problem << " on " << data.name);
        CHECK(Trial(problem, data).check_fast_instances() > 0);
    }
}

TEST_CASE("Fourier transforms keep their bound on unkind data", "[fast]") {
    const char* problem =
        GENERATE(R"({"input":[1,4,3000],"out_channels":4,"groups":4,"kernel":400,"pad":200})",
                 R"({"input":[1,6,600],"out_channels":3,"kernel":16,"stride":2,"dilation":3})",
                 R"({"input":[1,5,30,30],"out_channels":3,"kernel":13,"pad":6})",
                 R"({"input":[2,5,2000],"out_channels":2,"kernel":100,"direction":"bwd_weight"})");
    // These put all of a block into a few frequencies, or all of a filter into one tap.
    const Change constant = [](float, const Coord&) { return 1.7F; };
    const Change tone = [](float, const Coord& at) { return std::sin(0.7F * at[4]); };
    const Change impulse = [](float, const Coord& at) { return at[4] == 9 ? 1.3F : 0; };
    std::vector<Data> all{{"constants", constant, constant},
                          {"tones", tone, tone},
                          {"a constant by an impulse", constant, impulse}};
    all.insert(all.end(), std::begin(kData), std::end(kData));
    for (const Data& data : all) {
        INFO(problem << " on " << data.name);
        CHECK(Trial(problem, data).check_fast_instances("*fft_*") > 0);
    }
}

TEST_CASE("Winograd over fixed16 keeps its bound through blocks of terms", "[fast]") {
    const char* problem =
        GENERATE(R"({"input":[1,261,8,8],"out_channels":48,"kernel":3,"pad":1})",
                 R"({"input":[1,99,16,16],"out_channels":48,"kernel":3,"stride":2,"pad":1})");
    if (built_catalog().matching("*winograd*_fixed16").empty()) {
        WARN("skipped: this build has no fixed16 instances");
        return;
    }
    for (const Data& data : kData) {
        INFO(problem << " on " << data.name);
        CHECK(Trial(problem, data).check_fast_instances("*winograd*_fixed16") > 0);
    }
}

TEST_CASE("tiles that lie mostly outside the image are refused", "[fast]") {
    const auto [text, instances] = GENERATE(table<const char*, const char*>(
        {{R"({"input":[1,140,4,2,5],"out_channels":100,"kernel":[5,3,1],"stride":[2,3,1],
              "pad":[2,1,0],"direction":"bwd_weight"})",
          "*.conv_bwd_weight.f32.channels_first.winograd4*"},
         {R"({"input":[2,16,4],"out_channels":18,"kernel":4,"stride":5,"pad":2,
              "direction":"bwd_weight"})",
          "*.conv_bwd_weight.f32.channels_first.winograd4*"},
         {R"({"op":"conv_transpose","input":[1,40,3,3,3],"out_channels":48,"kernel":[3,3,2],
              "stride":[1,2,1],"output_padding":[2,4,4]})",
          "*.conv_bwd_data.f32.channels_first.winograd6*"}}));
    const Problem problem = resolve_json(parse_json(text)).problem;
    const Options options{.math = 1, .threads = 2};
    const auto matching = built_catalog().matching(instances);
    REQUIRE_FALSE(matching.empty());
    for (const auto* instance : matching) {
        INFO(instance->name());
        Requirements requirements;
        CHECK_FALSE(instance->check({problem, options, Hardware{}}, requirements));
    }
}

TEST_CASE("the add pipes are chosen only where the processor has them", "[fast]") {
    const Problem problem =
        resolve_json(
            parse_json(
                R"({"input":[1,512,28,28],"out_channels":384,"kernel":1,"layout":"channels_last"})"))
            .problem;
    const Options options{.packed_weights = true, .math = 1, .threads = 2};
    const auto examined = [&](const std::string& tile, const CpuHardware& cpu) {
        Requirements requirements;
        REQUIRE(built_catalog()
                    .matching("*avx512.conv_fwd.f32.channels_last." + tile)
                    .front()
                    ->check({problem, options, {.cpu = cpu}}, requirements));
        return requirements;
    };
    if (built_catalog().matching("*avx512.*").empty()) {
        WARN("skipped: this build has no AVX-512 instances");
        return;
    }
    const auto offered = [&](const std::string& tile, const CpuHardware& cpu) {
        const Requirements requirements = examined(tile, cpu);
        const bool faster = requirements.seconds < examined("pointwise_6x64", cpu).seconds;
        CHECK(requirements.unproven == !faster);
        return faster;
    };
    const CpuHardware intel{.l2_bytes = 1 << 20};
    const CpuHardware zen4{
        .l2_bytes = 1 << 20, .spare_adds_per_cycle = 2, .broadcasts_take_a_pipe = true};
    const CpuHardware zen5{.l2_bytes = 1 << 20, .spare_adds_per_cycle = 2};
    CHECK_FALSE(offered("add_pipe_6x48", intel));
    CHECK_FALSE(offered("add_pipe_6x48", zen4));
    CHECK(offered("add_pipe_6x48", zen5));
    CHECK_FALSE(offered("add_pipe_10x32", intel));
    CHECK(offered("add_pipe_10x32", zen4));
    CHECK_FALSE(offered("add_pipe_10x32", zen5));
}

}  // namespace convops::test

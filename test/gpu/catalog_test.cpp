// Every GPU instance, through the C API, against the reference.
#include <fnmatch.h>

#include <convops/convops.hpp>
#include <set>

#include "cases.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

using Names = std::set<std::string>;

Names named(const std::string& pattern) {
    const std::vector<std::string> names = instances(pattern);
    return {names.begin(), names.end()};
}

Context open_without_db(const std::string& device) {
    auto desc = make<convops_context_desc>();
    desc.device = device.c_str();
    desc.db_text = "";
    return Context(desc);
}

convops_plan_options any_math(const std::string& pattern) {
    auto options = make<convops_plan_options>();
    options.instance = pattern.c_str();
    options.math = CONVOPS_MATH_FAST;
    return options;
}

// Null stands for a device that has every instruction set.
Names accepting(const convops_context* context, const Problem& problem, const Names& names) {
    const std::string any = "*";
    const convops_plan_options options = any_math(any);
    Names accepted;
    for (const std::string& name : names) {
        if (convops_instance_check(context, name.c_str(), problem.get(), &options, nullptr) ==
            CONVOPS_OK) {
            accepted.insert(name);
        }
    }
    return accepted;
}

void verify(const Context& context, const Problem& problem, const std::string& pattern) {
    auto tune_options = make<convops_tune_options>();
    tune_options.verify_only = 1;
    const Ranking ranking(context, problem, any_math(pattern), tune_options);
    for (int64_t i = 0; i < ranking.size(); ++i) {
        INFO(ranking[i].instance << ": " << ranking[i].detail);
        CHECK(ranking[i].outcome == CONVOPS_CANDIDATE_VERIFIED);
    }
}

// Each instance runs on the first device that takes it. Returns those that some device took.
Names walk(const std::vector<Context>& contexts, const GpuCase& test_case, const Names& wanted) {
    const Problem problem(test_case.problem);
    const std::string pattern = "*." + test_case.variants;
    Names left = wanted;
    std::erase_if(left,
                  [&](const auto& name) { return fnmatch(pattern.c_str(), name.c_str(), 0); });
    Names reached;
    for (const Context& context : contexts) {
        INFO(test_case.problem << " on " << context.info().device);
        const Names here = accepting(context.get(), problem, left);
        // One call for a whole instruction set shares its reference between the instances.
        Names patterns;
        for (const std::string& name : here) {
            const size_t isa_end = name.find('.', name.find('.') + 1);
            patterns.insert(wanted_instances() == "*" ? name.substr(0, isa_end) + pattern : name);
            reached.insert(left.extract(name));
        }
        for (const std::string& shared : patterns) verify(context, problem, shared);
    }
    return reached;
}

void walk_backend(const std::string& backend) {
    std::vector<Context> contexts;
    for (const std::string& device : devices()) {
        if (device.starts_with(backend)) contexts.push_back(open_without_db(device));
    }
    if (contexts.empty()) skip_tests("there is no " + backend + " device");
    Names wanted = named(wanted_instances());
    std::erase_if(wanted, [&](const std::string& name) { return !name.starts_with(backend); });

    // Only the emulator has a device for every instruction set.
    const bool runs_all = contexts.front().info().emulated != 0;
    Names unreached = wanted;
    for (const GpuCase& test_case : gpu_cases()) {
        for (const std::string& name : walk(contexts, test_case, wanted)) unreached.erase(name);
        if (runs_all) continue;
        for (const std::string& name : accepting(nullptr, Problem(test_case.problem), unreached)) {
            unreached.erase(name);
        }
    }
    CHECK(unreached == Names{});
}

// Sums 64 times the least f16, which is subnormal, into each result.
void check_subnormal_halves(const std::string& backend) {
    constexpr uint16_t kLeastBits = 1;
    constexpr uint16_t kOneBits = 0x3c00;
    constexpr size_t kChannels = 64;
    constexpr size_t kPixels = 256;
    const Problem problem(R"({"dtype": "f16", "layout": "channels_last", "input": [1, 64, 16, 16],
                              "out_channels": 64, "kernel": 1})");
    for (const std::string& device : devices()) {
        if (!device.starts_with(backend)) continue;
        const Context context = open_without_db(device);
        const Plan plan(context, problem);
        const Memory x(context, std::vector<uint16_t>(kPixels * kChannels, kLeastBits));
        const Memory w(context, std::vector<uint16_t>(kChannels * kChannels, kOneBits));
        const Memory y(context, x.bytes());
        const Memory workspace(context, plan.info().workspace_bytes);
        plan.run(
            {{CONVOPS_INPUT, x.data()}, {CONVOPS_WEIGHTS, w.data()}, {CONVOPS_OUTPUT, y.data()}},
            workspace);
        INFO(plan.info().instance << " on " << device);
        CHECK(y.to_host<uint16_t>() ==
              std::vector<uint16_t>(kPixels * kChannels, kChannels * kLeastBits));
    }
}

}  // namespace

TEST_CASE("every CUDA instance is reached, and right", "[cuda]") { walk_backend("cuda"); }

TEST_CASE("every HIP instance is reached, and right", "[hip]") { walk_backend("hip"); }

TEST_CASE("CUDA devices keep subnormal f16 operands", "[cuda]") { check_subnormal_halves("cuda"); }

TEST_CASE("HIP devices keep subnormal f16 operands", "[hip]") { check_subnormal_halves("hip"); }

}  // namespace convops::test

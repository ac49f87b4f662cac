#include "walk.hpp"

#include <deque>
#include <map>

#include "core/catalog/build.hpp"
#include "fenced.hpp"
#include "platform/host.hpp"
#include "testing.hpp"

namespace convops::test {
namespace {

// Runs the shares one at a time, last first. That is quick on a busy machine, and leaves nearly all
// the tasks to a worker that they were not meant for.
void backwards(void*, int64_t count, ThreadPool::Task task, void* state) {
    for (int64_t i = count - 1; i >= 0; --i) task(state, i);
}

bool is_under_test(const Instance& instance) {
    const char* pattern = std::getenv("CONVOPS_TEST_INSTANCES");
    return !pattern || name_matches(pattern, instance.name());
}

std::vector<Json> smallest_first(std::vector<Json> problems) {
    std::ranges::stable_sort(problems, {}, [](const Json& given) {
        return resolve_json(make_case(given).problem).problem.work();
    });
    return problems;
}

}  // namespace

Context make_context(const Catalog& catalog, std::shared_ptr<const Device> device) {
    return {
        catalog, std::move(device), std::make_unique<TuningDb>("", ""), {backwards, nullptr}, {}};
}

const Context& cpu_context() {
    static const Context context = make_context(built_catalog(), open_device(Backend::kCpu, 0));
    return context;
}

void Walk::check(const Case& test_case, Instances wanted) {
    const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(test_case.problem));
    const Problem& problem = resolved->problem;
    const uint64_t bits = mix_bits(++cases_);
    Options options;
    options.threads = context_.device->is_cpu() ? std::array{1, 2, 3, 8}[bits % 4] : 1;
    options.packed_weights = problem.reads_weights() && (bits & 4) != 0;
    // Winograd spreads a NaN beyond its windows.
    options.math = test_case.setup.fill == Fill::kNan ? kFixed16Math : kFastestMath;
    if (test_case.setup.misaligned) options.alignment = size_of(problem.dtype());
    INFO(test_case.problem.dump() << " with " << options.threads << " threads, seed "
                                  << test_case.setup.seed);

    std::vector<Candidate> candidates = find_candidates(context_, problem, options);
    const auto proven = std::ranges::find(candidates, false, [](const Candidate& candidate) {
        return candidate.requirements.unproven;
    });
    if (proven != candidates.end()) {
        REQUIRE(find_cheapest(context_, problem, options).value().instance == proven->instance);
    }
    std::erase_if(candidates, [&](const Candidate& candidate) {
        return !is_under_test(*candidate.instance) ||
               (wanted == Instances::kUnreached && reached_.contains(candidate.instance));
    });
    if (wanted == Instances::kOfNewFamilies) candidates = of_new_families(std::move(candidates));
    if (candidates.empty()) return;

    const TestBench bench(*context_.device, problem, test_case.setup);
    std::map<int64_t, std::string> formats;
    std::vector<std::byte> first_result;
    for (const Candidate& candidate : candidates) {
        INFO(candidate.instance->name());
        const Plan plan(context_, resolved, options, {candidate, Source::kNamed});
        const TestBench::Entry entry = bench.enter(plan);
        bench.run(entry);
        const auto result = problem.is_quantized() ? bench.result_bytes() : first_result;
        if (const Fault fault = bench.compare(entry)) FAIL(*fault);
        if (first_result.empty()) first_result = result;
        REQUIRE((result == first_result));  // quantized instances all give the same bytes
        if (options.packed_weights) {  // plans that report one format must be able to swap weights
            const std::string packed(reinterpret_cast<const char*>(entry.packed.host()),
                                     plan.packed_bytes());
            REQUIRE(
                (formats.try_emplace(candidate.requirements.packed_format, packed).first->second ==
                 packed));
        }
        REQUIRE(candidate.requirements.seconds > 0);
        REQUIRE(std::isfinite(candidate.requirements.seconds));
        const std::unique_ptr<Problem> sample = packing_stand_in(problem, options);
        const TimeBound bound = candidate.instance->time_bound(
            {sample ? *sample : problem, options, context_.device->info().hardware});
        REQUIRE(bound.least_seconds <= candidate.requirements.seconds);
        REQUIRE((bound.may_be_chosen || candidate.requirements.unproven));
        reached_.insert(candidate.instance);
    }
}

std::vector<Candidate> Walk::of_new_families(std::vector<Candidate> candidates) {
    std::erase_if(candidates, [&](const Candidate& candidate) {
        const std::string& name = candidate.instance->name();
        const std::string family = name.substr(0, name.find_last_not_of("0123456789x"));
        return !sampled_families_.insert(family).second;
    });
    return candidates;
}

void Walk::check_file(const std::string& path, Instances wanted, DTypes dtypes) {
    const std::vector<Json> problems = read_problems(path);
    for (const Json& given : wanted == Instances::kAll ? problems : smallest_first(problems)) {
        const std::string op = given["op"];
        for (Json problem : variations(given, dtypes)) {
            check(make_case(problem), wanted);
            if (!op.ends_with("max_pool") && !given.contains("out_channels")) continue;
            problem[op.ends_with("max_pool") ? "indices" : "bias"] = true;
            Case test_case = make_case(problem);
            if (!given.contains("fill")) test_case.setup.fill = Fill::kIntegers;
            check(test_case, wanted);
        }
    }
}

void Walk::check_sample(const std::string& path) {
    constexpr size_t kPerDirection = 6;
    for (const Json& given : smallest_first(read_problems(path))) {
        const std::vector<Json> all = variations(given);
        for (size_t first = 0; first < all.size(); first += kPerDirection) {
            check(make_case(all[first + mix_bits(cases_) % kPerDirection]),
                  Instances::kOfNewFamilies);
        }
    }
}

void Walk::check_random(uint64_t first_seed, int64_t count, Case (*draw)(uint64_t)) {
    for (int64_t i = 0; i < scaled(count); ++i) check(draw(first_seed + i));
}

void Walk::check_quantized_file(const std::string& path) {
    for (const Json& given : read_problems(path)) {
        for (const Json& problem : quantized_variations(given)) check(make_case(problem));
    }
}

void Walk::check_random_quantized(uint64_t first_seed, int64_t count) {
    for (int64_t i = 0; i < scaled(count); ++i) check(random_quantized_case(first_seed + i));
}

std::vector<std::string> Walk::unreached(DTypes dtypes) const {
    std::vector<std::string> names;
    for (const Instance* instance : context_.catalog.matching("")) {
        const InstanceId& id = instance->id();
        if (std::string_view(id.isa).starts_with("amx") && !platform::request_tile_state()) {
            continue;
        }
        if (id.backend == context_.device->info().backend && context_.device->runs(id.isa) &&
            std::ranges::count(dtypes, id.dtype) > 0 && is_under_test(*instance) &&
            !reached_.contains(instance)) {
            names.push_back(instance->name());
        }
    }
    return names;
}

void run_fenced(const Context& context, const Json& json, bool at_end) {
    const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(json));
    const Problem& problem = resolved->problem;
    std::deque<Fenced> operands;
    Buffers buffers;
    for (const Slot& slot : kSlots) {
        buffers.*slot.buffer =
            operands.emplace_back((problem.*slot.tensor).byte_span(), at_end).origin();
    }
    fill_operands(problem, buffers, Fill::kIntegers, 0);
    const ReferenceCheck expectation(problem, buffers, Fill::kIntegers, 0);
    const Options options{.math = kFastestMath, .threads = 2};
    for (const Candidate& candidate : find_candidates(context, problem, options)) {
        if (candidate.instance->id().variant == "generic" && problem.work() > 1e6) continue;
        INFO(json.dump() << " on " << candidate.instance->name());
        const Plan plan(context, resolved, options, {candidate, Source::kNamed});
        const Fenced workspace({0, plan.workspace_bytes()}, at_end);
        plan.run(buffers, workspace.origin(), plan.workspace_bytes(), nullptr);
        if (const Fault fault = expectation.compare(buffers, plan.requirements().accuracy)) {
            FAIL(*fault);
        }
    }
}

int64_t scaled(int64_t count) {
    const char* percent = std::getenv("CONVOPS_TEST_PERCENT");
    return percent ? count * std::stoll(percent) / 100 : count;
}

}  // namespace convops::test

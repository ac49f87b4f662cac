// The instances for AMX, on the model of its instructions.
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <deque>

#include "core/tuning/record.hpp"
#include "cpu/families/catalog.hpp"
#include "cramped_cpu.hpp"
#include "model.hpp"
#include "platform/host.hpp"
#include "testing.hpp"
#include "walk.hpp"

CONVOPS_DECLARE_AMX_EXTENSION(modelbf16)
CONVOPS_DECLARE_AMX_EXTENSION(modelint8)

namespace convops::test {
namespace {

constexpr const char* kCases = "test/cases/amx.jsonl";

const Catalog& model_catalog() {
    static const Catalog catalog = [] {
        Catalog made;
        cpu::add_generic_instances(made);
        cpu::add_tuned_instances(made, cpu::modelbf16::kTables);
        cpu::add_tuned_instances(made, cpu::modelint8::kTables);
        return made;
    }();
    return catalog;
}

// Tiny caches cut a problem into many blocks, and those of a Xeon leave it whole.
Context start_on_model(bool is_cramped, bool grants = true) {
    amx::restart(grants);
    const CpuHardware xeon{.l1_bytes = 48 << 10, .l2_bytes = 2 << 20};
    return make_context(model_catalog(), is_cramped ? std::make_shared<CrampedCpu>("wide")
                                                    : std::make_shared<CrampedCpu>("wide", xeon));
}

bool is_bf16_conv(const Json& problem) {
    return problem["op"].get<std::string>().starts_with("conv") &&
           problem.value("dtype", "f32") == "bf16";
}

std::vector<Json> bf16_problems(const std::string& path) {
    std::vector<Json> problems;
    for (const Json& given : read_problems(path)) {
        std::ranges::copy_if(variations(given), std::back_inserter(problems), is_bf16_conv);
    }
    return problems;
}

std::vector<Json> small_layers() {
    std::vector<Json> layers = quantized_variations(read_problems(kCases).front());
    std::ranges::copy_if(variations(read_problems(kCases).front()), std::back_inserter(layers),
                         is_bf16_conv);
    return layers;
}

bool is_on_model(const Choice& choice) {
    return name_matches("cpu.model*", choice.candidate.instance->name());
}

void check_tiles_were_used_and_released() {
    CHECK(amx::system().products > 0);
    CHECK(!amx::is_configured());
}

}  // namespace

TEST_CASE("every AMX instance for bf16 is reached, and right", "[amx]") {
    const Context context = start_on_model(GENERATE(false, true));
    Walk walk(context);
    for (const Json& problem : bf16_problems(kCases)) {
        for (const Fill fill : {Fill::kNormal, Fill::kIntegers}) {
            walk.check({problem, {.fill = fill}});
        }
    }
    for (const std::string& name : walk.unreached()) CHECK(name.ends_with("generic"));
    check_tiles_were_used_and_released();
}

TEST_CASE("every AMX instance for codes is reached, and gives the generic bytes", "[amx]") {
    const Context context = start_on_model(GENERATE(false, true));
    Walk walk(context);
    walk.check_quantized_file(kCases);
    walk.check_quantized_file("test/cases/quantized.jsonl");
    for (const std::string& name : walk.unreached(kInt8Dtypes)) CHECK(name.ends_with("generic"));
    check_tiles_were_used_and_released();
}

TEST_CASE("random problems and edge cases pass on AMX", "[amx]") {
    const Context context = start_on_model(true);
    Walk walk(context);
    for (const Json& problem : bf16_problems("test/cases/edge_cases.jsonl")) {
        walk.check(make_case(problem));
    }
    for (int64_t seed = 0; seed < scaled(3000); ++seed) {
        const Case drawn = random_case(5'000'000 + seed);
        if (is_bf16_conv(drawn.problem)) walk.check(drawn);
    }
    walk.check_random_quantized(5'000'000, 300);
    check_tiles_were_used_and_released();
}

// The rows between a tile's pixels, and the terms after a segment, are other results' business.
TEST_CASE("a NaN stays in its window on AMX", "[amx]") {
    const Context context = start_on_model(false);
    for (const Json& json : bf16_problems(kCases)) {
        const auto resolved = std::make_shared<const ResolvedProblem>(resolve_json(json));
        const Problem& problem = resolved->problem;
        std::deque<std::vector<std::byte>> operands;
        Buffers buffers;
        for (const Slot& slot : kSlots) {
            buffers.*slot.buffer =
                operands.emplace_back((problem.*slot.tensor).byte_span().size()).data();
        }
        fill_operands(problem, buffers, Fill::kNormal, 0);
        const Tensor& source = problem.source();
        const Coord& dims = source.dims;
        for (const Coord& at :
             {Coord{0, 0, 0, dims[3] / 2, 0}, Coord{dims[0] - 1, dims[1] / 2, 0, 0, dims[4] - 1}}) {
            store_element(buffers.source(problem), source.dtype, source.offset(at), std::nanf(""));
        }
        const ReferenceCheck expectation(problem, buffers, Fill::kNan, 0);
        const Options options{.instance = "cpu.model*"};
        for (const Candidate& candidate : find_candidates(context, problem, options)) {
            INFO(json.dump() << " on " << candidate.instance->name());
            const Plan plan(context, resolved, options, {candidate, Source::kNamed});
            std::vector<uint8_t> workspace(plan.workspace_bytes(), 0xff);  // NaNs
            plan.run(buffers, workspace.data(), plan.workspace_bytes(), nullptr);
            CHECK(expectation.compare(buffers, {}).value_or("right") == "right");
        }
    }
}

TEST_CASE("no tile load reads before or past an operand or the workspace", "[amx]") {
    const Context context = start_on_model(false);
    std::vector<Json> problems = bf16_problems(kCases);
    for (const Json& given : read_problems(kCases)) {
        std::ranges::move(quantized_variations(given), std::back_inserter(problems));
    }
    for (const Json& problem : problems) {
        for (const bool at_end : {false, true}) run_fenced(context, problem, at_end);
    }
    check_tiles_were_used_and_released();
}

TEST_CASE("the system is asked for AMX only when a name or a record wants it", "[amx_model]") {
    for (const Json& layer : small_layers()) {
        INFO(layer.dump());
        const Context context = start_on_model(false);
        const ResolvedProblem resolved = resolve_json(layer);
        CHECK(!is_on_model(select(context, resolved.problem, {})));
        CHECK(amx::system().requests == 0);

        const Choice named = select(context, resolved.problem, {.instance = "cpu.model*"});
        CHECK(named.candidate.requirements.unproven);
        CHECK(amx::system().requests > 0);

        const std::string& name = named.candidate.instance->name();
        context.db->store({make_record(context.device->info(), resolved, {}, name, 1e-3)});
        CHECK(is_on_model(select(context, resolved.problem, {})));

        amx::restart(false);
        CHECK(!is_on_model(select(context, resolved.problem, {})));
        CHECK(find_candidates(context, resolved.problem, {}).size() == 1);
        try {
            select(context, resolved.problem, {.instance = name});
            FAIL("a refused instance was chosen");
        } catch (const Failure& failure) {
            CHECK_HOLDS(failure.what(), "which the system refuses this process");
        }
    }
}

#ifdef __x86_64__
TEST_CASE("the answer to a request for the tiles is the system's", "[amx_model]") {
    constexpr int kGetPermissions = 0x1022;  // ARCH_GET_XCOMP_PERM
    constexpr uint64_t kTileData = 1 << 18;
    const bool granted = platform::request_tile_state();
    uint64_t permitted = 0;  // which a system that does not know the call leaves so
    syscall(SYS_arch_prctl, kGetPermissions, &permitted);
    CHECK(granted == ((permitted & kTileData) != 0));
}
#endif

}  // namespace convops::test

// The library's use of the heap, seen by replacing operator new for the whole process.
#include <malloc.h>

#include <atomic>
#include <cstdlib>

#include "layer.hpp"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> live = 0;
std::atomic<int64_t> failing_from = INT64_MAX;  // the first allocation to fail

}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes) {
    void* memory = allocations++ >= failing_from ? nullptr : std::malloc(bytes);
    if (!memory) throw std::bad_alloc();
    ++live;
    return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
    if (memory) --live;
    std::free(memory);
}

void operator delete(void* memory, size_t) noexcept { operator delete(memory); }

namespace convops::test {
namespace {

// Makes and destroys a context, a problem and a plan.
convops_status make_a_plan(const convops_context_desc& desc) {
    convops_context* context = nullptr;
    convops_problem* problem = nullptr;
    convops_plan* plan = nullptr;
    convops_status status = convops_context_create(&desc, &context, nullptr);
    if (status == CONVOPS_OK) status = convops_problem_from_json(kConv, &problem, nullptr);
    if (status == CONVOPS_OK) {
        status = convops_plan_create(context, problem, nullptr, &plan, nullptr);
    }
    convops_context_destroy(context);
    convops_problem_destroy(problem);
    convops_plan_destroy(plan);
    return status;
}

size_t heap_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

}  // namespace

TEST_CASE("running out of memory at any point gives a status and leaks nothing", "[memory]") {
    const Context tuned = with_db_text("");
    const Ranking ranking(tuned, Problem(kConv), with_threads(1));
    const std::string record = tuned.db_list().at(0);
    auto desc = make<convops_context_desc>();
    desc.db_text = record.c_str();
    desc.log = [](void*, const char*) {};
    REQUIRE(make_a_plan(desc) == CONVOPS_OK);

    const int64_t start = allocations;
    make_a_plan(desc);
    const int64_t needed = allocations - start;
    for (int64_t allowed = 0; allowed < needed; ++allowed) {
        const int64_t live_before = live;
        failing_from = allocations + allowed;
        const convops_status status = make_a_plan(desc);
        failing_from = INT64_MAX;
        const int64_t leaked = live - live_before;
        INFO("after " << allowed << " of " << needed << " allocations");
        REQUIRE(status == CONVOPS_OUT_OF_MEMORY);
        REQUIRE(leaked == 0);
    }
}

TEST_CASE("a million runs allocate nothing", "[memory]") {
    Layer tiny(R"({"op":"conv","input":[1,2,4],"out_channels":2,"kernel":2,"bias":true})");
    Layer threaded;
    const auto run = [](Layer& layer, int count) {
        int failures = 0;
        for (int i = 0; i < count; ++i) {
            failures +=
                convops_plan_run(layer.plan.get(), layer.buffers.data(), 4, layer.workspace.data(),
                                 std::ssize(layer.workspace), nullptr, nullptr);
        }
        return failures;
    };
    run(threaded, 2);
    const int64_t allocations_before = allocations;
    const size_t heap_before = heap_in_use();
    const int failures = run(tiny, 1'000'000) + run(threaded, 100);
    const int64_t allocated = allocations - allocations_before;
    const size_t heap_after = heap_in_use();
    CHECK(failures == 0);
    CHECK(allocated == 0);
    CHECK(heap_after == heap_before);
}

TEST_CASE("a graph runs without allocating, and 3,000 shapes leave only its recent layer plans",
          "[memory]") {
    const std::vector<float> weights(16 * 16 * 3, 1.0F);
    const Graph graph(R"({"inputs":[{"name":"x","shape":[1,16,2000]}],"outputs":["z"],"nodes":[
        {"op":"conv","inputs":["x","w"],"outputs":["y"],"pad":1},
        {"op":"multiply","inputs":["x","y"],"outputs":["z"]}]})",
                      {{"w", {16, 16, 3}, weights.data()}});
    const Context context;
    const GraphPlan plan(context, graph);
    const Memory input(context, std::vector<float>(16 * 2000));
    const Memory output(context, input.bytes());
    const Memory workspace(context, plan.info().workspace_bytes);
    plan.run({input.data(), output.data()}, workspace);
    const int64_t allocations_before = allocations;
    plan.run({input.data(), output.data()}, workspace);
    const int64_t allocated = allocations - allocations_before;
    CHECK(allocated == 0);

    const int64_t before = live;
    for (int64_t size = 1; size <= 3000; ++size) GraphPlan(context, graph, {{"x", {1, 16, size}}});
    const int64_t kept = live - before;
    constexpr int64_t kForFormats = 100;     // two more at most, each with the plan that packed it
    constexpr int64_t kLayerPlans = 2 * 64;  // for two nodes
    constexpr int64_t kBlocksEach = 4;       // the entry, the problem, the plan and its launch
    CHECK(kept < kForFormats + kLayerPlans * kBlocksEach);
}

TEST_CASE("100,000 distinct shapes leave nothing behind", "[memory]") {
    const Context context;
    convops_problem_desc desc{.struct_size = sizeof desc,
                              .spatial_rank = 1,
                              .batch = 1,
                              .in_channels = 16,
                              .out_channels = 16,
                              .kernel = {3}};
    const int64_t before = live;
    for (desc.input_size[0] = 3; desc.input_size[0] < 100'003; ++desc.input_size[0]) {
        const Plan plan(context, Problem(desc));
    }
    const int64_t kept = live - before;
    CHECK(kept == 0);
}

}  // namespace convops::test

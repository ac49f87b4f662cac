#include "walk.hpp"

#include "core/build.hpp"
#include "cpu/families.hpp"
#include "testing.hpp"

CONVOPS_DECLARE_ISA(wide)

namespace convops::test {
namespace {

// The processor with tiny caches, so that small problems are cut into many blocks.
class CrampedCpu final : public Device {
public:
    explicit CrampedCpu(const char* isa)
        : Device({.name = "cpu",
                  .model = "test",
                  .isa = isa,
                  .hardware = {.l1_bytes = 2 << 10, .l2_bytes = 16 << 10}}) {}

    bool runs(std::string_view) const override { return true; }
    int64_t memory_bytes() const override { return cpu_->memory_bytes(); }
    void* allocate(int64_t bytes) const override { return cpu_->allocate(bytes); }
    void release(void* memory) const noexcept override { cpu_->release(memory); }

    void copy(void* to, const void* from, int64_t bytes, void* stream) const override {
        cpu_->copy(to, from, bytes, stream);
    }

    double time(const std::function<void(void*)>& work, int64_t repeats) const override {
        return cpu_->time(work, repeats);
    }

    double measure_peak_flops(DType dtype, int64_t threads, ThreadPool pool) const override {
        return cpu_->measure_peak_flops(dtype, threads, pool);
    }

private:
    std::shared_ptr<const Device> cpu_ = open_device(Backend::kCpu, 0);
};

// Runs the shares one at a time, last first. That is quick on a busy machine, and leaves nearly all
// the tasks to a worker that they were not meant for.
void backwards(void*, int64_t count, ThreadPool::Task task, void* state) {
    for (int64_t i = count - 1; i >= 0; --i) task(state, i);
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

const Context& wide_context() {
    static const Catalog catalog = [] {
        Catalog made;
        cpu::add_generic_instances(made);
        cpu::add_tuned_instances(made, cpu::wide::kTables);
        return made;
    }();
    static const Context context = make_context(catalog, std::make_shared<CrampedCpu>("wide"));
    return context;
}

void Walk::check(const Case& test_case) {
    const auto description =
        std::make_shared<const Description>(description_from_json(test_case.problem));
    const Problem& problem = description->problem;
    const uint64_t bits = mix_bits(++cases_);
    Options options;
    options.threads = context_.device->is_cpu() ? std::array{1, 2, 3, 8}[bits % 4] : 1;
    options.packed_weights = problem.reads_weights() && (bits & 4) != 0;
    options.math = test_case.setup.fill == Fill::kNan ? 0 : 3;
    if (test_case.setup.misaligned) options.alignment = size_of(problem.dtype());
    INFO(test_case.problem.dump() << " with " << options.threads << " threads, seed "
                                  << test_case.setup.seed);

    const Trial trial(*context_.device, problem, test_case.setup);
    for (const Candidate& candidate : find_candidates(context_, problem, options)) {
        INFO(candidate.instance->name());
        const Plan plan(context_, description, options, {candidate, Source::kNamed});
        if (const Fault fault = trial.verify(trial.enter(plan))) FAIL(*fault);
        REQUIRE(candidate.needs.seconds > 0);
        REQUIRE(std::isfinite(candidate.needs.seconds));
        reached_.insert(candidate.instance);
    }
}

std::vector<std::string> Walk::unreached() const {
    std::vector<std::string> names;
    for (const Instance* instance : context_.catalog.matching("")) {
        const InstanceId& id = instance->id();
        if (id.backend == context_.device->info().backend && context_.device->runs(id.isa) &&
            !reached_.contains(instance)) {
            names.push_back(instance->name());
        }
    }
    return names;
}

int64_t scaled(int64_t count) {
    const char* percent = std::getenv("CONVOPS_TEST_PERCENT");
    return percent ? count * std::stoll(percent) / 100 : count;
}

}  // namespace convops::test

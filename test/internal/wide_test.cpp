// The AVX-512 tiles at their true 16 lanes, built from portable vectors so that any machine runs
// them.
#include "core/catalog/build.hpp"
#include "cpu/families/catalog.hpp"
#include "testing.hpp"
#include "walk.hpp"

CONVOPS_DECLARE_ISA(wide)
CONVOPS_DECLARE_ISA(widebf16)

namespace convops::test {
namespace {

// The processor with tiny caches, so that small problems are cut into many blocks.
class CrampedCpu final : public Device {
public:
    explicit CrampedCpu(const char* isa)
        : Device({.name = "cpu",
                  .model = "test",
                  .isa = isa,
                  .hardware = {.cpu = {.l1_bytes = 4 << 10, .l2_bytes = 16 << 10}}}) {}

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

const Context& wide_context() {
    static const Catalog catalog = [] {
        Catalog made;
        cpu::add_generic_instances(made);
        cpu::add_tuned_instances(made, cpu::wide::kTables);
        cpu::add_tuned_instances(made, cpu::widebf16::kTables);
        return made;
    }();
    static const Context context = make_context(catalog, std::make_shared<CrampedCpu>("wide"));
    return context;
}

}  // namespace

TEST_CASE("every 16-lane tile is reached, and right", "[wide]") {
    Walk walk(wide_context());
    walk.check_file("test/cases/families.jsonl");
    CHECK(walk.unreached() == std::vector<std::string>{});
}

TEST_CASE("the edge cases pass on every 16-lane tile", "[wide]") {
    Walk(wide_context()).check_file("test/cases/edge_cases.jsonl");
}

TEST_CASE("random problems pass on every 16-lane tile", "[wide]") {
    Walk(wide_context()).check_random(1'000'000, 2000);
}

}  // namespace convops::test

// A device for the tests of portable tiles.
#pragma once

#include "core/catalog/build.hpp"

namespace convops::test {

using namespace core;

// The processor with tiny caches, so that small problems are cut into many blocks.
class CrampedCpu : public Device {
public:
    explicit CrampedCpu(const char* isa,
                        const CpuHardware& hardware = {.l1_bytes = 4 << 10, .l2_bytes = 16 << 10})
        : Device({.name = "cpu", .model = "test", .isa = isa, .hardware = {.cpu = hardware}}) {}

    // Portable tiles, whose instruction set is "wide", run anywhere.
    bool runs(std::string_view isa) const override {
        return info().isa == "wide" || cpu_->runs(isa);
    }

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

}  // namespace convops::test

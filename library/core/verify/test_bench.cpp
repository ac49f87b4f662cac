#include "core/verify/test_bench.hpp"

#include <algorithm>

#include "core/base/error.hpp"

namespace convops::core {
namespace {

std::vector<GuardedBuffer> allocate_operands(const Device& device, const Problem& problem,
                                             const TestSetup& setup) {
    double total = 0;
    for (const Slot& slot : kSlots) {
        total += static_cast<double>((problem.*slot.tensor).byte_span().size());
    }
    if (total > static_cast<double>(device.memory_bytes())) {
        fail(Status::kOutOfMemory, "the operands need {:.0f} bytes, but {} has {}", total,
             device.info().name, device.memory_bytes());
    }
    std::vector<GuardedBuffer> operands;
    operands.reserve(kSlots.size());
    for (const Slot& slot : kSlots) {
        const Tensor& tensor = problem.*slot.tensor;
        operands.emplace_back(device, tensor.byte_span(),
                              setup.misaligned ? size_of(tensor.dtype) : 0);
    }
    return operands;
}

Buffers addresses(const std::vector<GuardedBuffer>& operands,
                  std::byte* (GuardedBuffer::*side)() const) {
    Buffers buffers;
    for (size_t slot = 0; slot < kSlots.size(); ++slot) {
        buffers.*kSlots[slot].buffer = (operands[slot].*side)();
    }
    return buffers;
}

Buffers filled(const Problem& problem, const Buffers& host, const TestSetup& setup) {
    fill_operands(problem, host, setup.fill, setup.seed);
    return host;
}

template <DType kDtype>
bool has_nan(const std::byte* data, int64_t count) {
    int found = 0;
    for (int64_t i = 0; i < count; ++i) {
        found |= static_cast<int>(std::isnan(load_element(data, kDtype, i)));
    }
    return found != 0;
}

bool has_unwritten(const std::byte* data, DType dtype, int64_t count) {
    using enum DType;
    if (dtype == kF32) return has_nan<kF32>(data, count);
    if (dtype == kF16) return has_nan<kF16>(data, count);
    if (dtype == kBF16) return has_nan<kBF16>(data, count);
    if (dtype == kF64) return has_nan<kF64>(data, count);
    if (dtype == kF8E4M3) return has_nan<kF8E4M3>(data, count);
    if (dtype == kF8E5M2) return has_nan<kF8E5M2>(data, count);
    if (dtype != DType::kI64) return false;
    const auto* indices = reinterpret_cast<const int64_t*>(data);
    return std::any_of(indices, indices + count, [](int64_t index) { return index < -1; });
}

}  // namespace

TestBench::TestBench(const Device& device, const Problem& problem, const TestSetup& setup)
    : device_(device),
      problem_(problem),
      setup_(setup),
      operands_(allocate_operands(device, problem, setup)),
      host_(addresses(operands_, &GuardedBuffer::host)),
      on_device_(addresses(operands_, &GuardedBuffer::device)),
      reference_(problem, filled(problem, host_, setup), setup.fill, setup.reference_budget) {
    setup_.accumulate = setup.accumulate && problem.addend == problem.result();
    if (setup_.accumulate) on_device_.addend = on_device_.result(problem);
    for (const GuardedBuffer& operand : operands_) operand.upload();
}

TestBench::Entry TestBench::enter(const Plan& plan) const {
    Entry entry{plan,
                GuardedBuffer(device_, {0, plan.workspace_bytes()}, setup_.misaligned ? 2 : 0),
                GuardedBuffer(device_, {0, plan.packed_bytes()}), on_device_};
    entry.workspace.upload();
    if (plan.packed_bytes() > 0) {
        entry.packed.upload();
        plan.pack(on_device_.w, entry.packed.device(), plan.packed_bytes(), nullptr);
        entry.buffers.w = entry.packed.device();
    }
    return entry;
}

void TestBench::launch(const Entry& entry, void* stream) const {
    entry.plan.run(entry.buffers, entry.workspace.device(), entry.plan.workspace_bytes(), stream);
}

std::vector<std::byte> TestBench::result_bytes() const {
    const int64_t size = size_of(problem_.result().dtype);
    const auto* first = static_cast<const std::byte*>(host_.result(problem_));
    std::vector<std::byte> bytes;
    for_each_run(problem_.result(), [&](int64_t offset, int64_t count) {
        bytes.insert(bytes.end(), first + offset * size, first + (offset + count) * size);
    });
    return bytes;
}

void TestBench::run(const Entry& entry) const {
    const DType dtype = problem_.result().dtype;
    if (is_float(dtype) && !is_fp8(dtype)) return run_once(entry, false);
    run_once(entry, true);
    const std::vector<std::byte> earlier = result_bytes();
    run_once(entry, false);
    runs_differ_ = result_bytes() != earlier;
}

void TestBench::run_once(const Entry& entry, bool from_zeros) const {
    const auto for_each_output = [&](void (GuardedBuffer::*action)() const) {
        for (size_t slot = 0; slot < kSlots.size(); ++slot) {
            if (kSlots[slot].is_written(problem_)) (operands_[slot].*action)();
        }
    };
    for_each_output(&GuardedBuffer::poison);
    if (const Range span = problem_.result().byte_span(); from_zeros) {
        std::fill_n(static_cast<std::byte*>(host_.result(problem_)) + span.begin, span.size(),
                    std::byte{});
    }
    if (const Range span = problem_.addend.byte_span(); setup_.accumulate) {
        std::copy_n(static_cast<std::byte*>(host_.addend) + span.begin, span.size(),
                    static_cast<std::byte*>(host_.result(problem_)) + span.begin);
    }
    for_each_output(&GuardedBuffer::upload);
    launch(entry, nullptr);
    for_each_output(&GuardedBuffer::download);
}

Fault TestBench::scan(const Tensor& tensor, const GuardedBuffer& buffer) const {
    // Infinities can cancel to NaN, so only finite inputs rule it out.
    const bool nan_is_a_fault = setup_.fill != Fill::kNan && setup_.fill != Fill::kNegInf &&
                                !(problem_.kind == Kind::kMaxPoolFwd && problem_.has_epilogue());
    const int64_t size = size_of(tensor.dtype);
    bool unwritten = runs_differ_;
    for_each_run(tensor, [&](int64_t offset, int64_t count) {
        unwritten |=
            nan_is_a_fault && has_unwritten(buffer.host() + offset * size, tensor.dtype, count);
        buffer.poison(offset * size, count * size);
    });
    if (unwritten) return "an element was left unwritten, or made from unwritten memory";
    if (!buffer.is_poisoned()) return "memory beside an output's elements was written";
    return std::nullopt;
}

Fault TestBench::compare(const Entry& entry) const {
    if (Fault fault = reference_.compare(host_, entry.plan.requirements().accuracy)) return fault;
    for (size_t slot = 0; slot < kSlots.size(); ++slot) {
        if (!kSlots[slot].is_written(problem_)) continue;
        if (Fault fault = scan(problem_.*kSlots[slot].tensor, operands_[slot])) return fault;
    }
    entry.workspace.download();
    if (!entry.workspace.is_poisoned({0, entry.plan.workspace_bytes()})) {
        return "memory beside the workspace was written";
    }
    if (entry.plan.packed_bytes() > 0) entry.packed.download();
    if (!entry.packed.is_poisoned({0, entry.plan.packed_bytes()})) {
        return "memory beside the packed weights was written";
    }
    return std::nullopt;
}

}  // namespace convops::core

#include "core/runtime/plan.hpp"

#include "core/base/json.hpp"
#include "core/problem/names.hpp"
#include "core/problem/problem_json.hpp"

namespace convops::core {
namespace {

int64_t address_of(const void* pointer) {
    return static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(pointer));
}

}  // namespace

Plan::Plan(const Context& context, std::shared_ptr<const ResolvedProblem> resolved, Options options,
           const Choice& choice)
    : device_(context.device),
      resolved_(std::move(resolved)),
      pool_(context.pool),
      options_(std::move(options)),
      choice_(choice),
      stand_in_(packing_stand_in(resolved_->problem, options_)) {
    const Problem& problem = resolved_->problem;
    launch_ =
        instance().prepare({stand_in_ ? *stand_in_ : problem, options_, device_->info().hardware});
    for (size_t slot = 0; slot < kSlots.size(); ++slot) {
        const Tensor& tensor = problem.*kSlots[slot].tensor;
        if (!tensor.present()) continue;
        used_slots_[used_count_++] = static_cast<uint8_t>(slot);
        operands_[slot] =
            make_operand(name_of(role_of(slot)), tensor, kSlots[slot].is_written(problem));
        if (slot >= kSlotScale) operands_[slot].alignment = size_of(tensor.dtype);
    }
    if (options_.packed_weights) {
        const int64_t alignment = device_->is_cpu() ? size_of(DType::kF32) : kDefaultAlignment;
        operands_[kSlotW] = make_block("packed_weights", packed_bytes(), alignment, false);
    }
    workspace_ = make_block("workspace", workspace_bytes(), 1, true);
}

Plan::Operand Plan::make_operand(const char* name, const Tensor& tensor, bool written) const {
    const int64_t promised = device_->is_cpu() ? 1 : options_.alignment;
    return {name, &tensor, tensor.byte_span(), std::max(size_of(tensor.dtype), promised), written};
}

Plan::Operand Plan::make_block(const char* name, int64_t bytes, int64_t alignment, bool written) {
    return {name, nullptr, {0, bytes}, alignment, written};
}

Tensor Plan::Operand::as_tensor() const {
    return tensor ? *tensor : Tensor{DType::kU8, {1, span.size(), 1, 1, 1}, {0, 1, 0, 0, 0}};
}

Role Plan::role_of(size_t slot) const {
    if (slot == kSlotW && options_.packed_weights) return Role::kPackedWeights;
    return resolved_->roles[slot];
}

Buffers Plan::bind(std::span<void* const> by_role) const {
    Buffers buffers;
    for (const size_t slot : used_slots()) {
        const auto role = static_cast<size_t>(role_of(slot));
        if (role < by_role.size()) buffers.*kSlots[slot].buffer = by_role[role];
    }
    return buffers;
}

void Plan::check_pointer(const Operand& operand, const void* data) {
    if (operand.span.empty()) return;
    require(data != nullptr, "{} is null, but the plan needs {} bytes there", operand.name,
            operand.span.size());
    require((address_of(data) & (operand.alignment - 1)) == 0,
            "{} ({}) must be aligned to {} bytes", operand.name, data, operand.alignment);
}

void Plan::check_apart(const Operand& a, const void* a_data, const Operand& b, const void* b_data) {
    const int64_t shift = address_of(b_data) - address_of(a_data);
    if (intersect(a.span, {b.span.begin + shift, b.span.end + shift}).empty()) return;
    require(!overlap(a.as_tensor(), a_data, b.as_tensor(), b_data),
            "{} ({}) is written, so it must not overlap {} ({})", a.name, a_data, b.name, b_data);
}

void Plan::check_buffers(const Buffers& buffers, const void* workspace) const {
    const Problem& problem = resolved_->problem;
    const bool accumulates =
        buffers.addend == buffers.result(problem) && problem.addend == problem.result();
    check_pointer(workspace_, workspace);
    for (const size_t a : used_slots()) check_pointer(operands_[a], buffers.*kSlots[a].buffer);
    for (const size_t a : used_slots()) {
        const void* data = buffers.*kSlots[a].buffer;
        check_apart(workspace_, workspace, operands_[a], data);
        if (!operands_[a].written) continue;
        for (const size_t b : used_slots()) {
            if (b == a || (b == kSlotAddend && accumulates)) continue;
            check_apart(operands_[a], data, operands_[b], buffers.*kSlots[b].buffer);
        }
    }
}

void Plan::pack(const void* weights, void* packed, int64_t bytes, void* stream) const {
    require(options_.packed_weights,
            "the plan takes no packed weights: it needs the option "
            "packed_weights, and a direction that reads weights");
    require(bytes >= packed_bytes(), "packed_bytes ({}) must be at least {}", bytes,
            packed_bytes());
    const Operand plain = make_operand("weights", resolved_->problem.w, false);
    check_pointer(plain, weights);
    check_pointer(operands_[kSlotW], packed);
    check_apart(operands_[kSlotW], packed, plain, weights);
    std::shared_ptr<void> workspace;
    if (const int64_t needed = requirements().packing_workspace_bytes; needed > 0) {
        workspace = {device_->allocate(needed), [this](void* memory) { device_->release(memory); }};
    }
    launch_->pack(weights, packed, static_cast<std::byte*>(workspace.get()), {stream, pool_});
}

void Plan::run(Buffers buffers, void* workspace, int64_t bytes, void* stream,
               const ThreadPool& pool) const {
    require(bytes >= workspace_.span.size(), "workspace_bytes ({}) must be at least {}", bytes,
            workspace_.span.size());
    check_buffers(buffers, workspace);
    launch(buffers, workspace, {stream, pool.parallel_for ? pool : pool_});
}

void Plan::launch(Buffers buffers, void* workspace, const Queue& queue) const {
    if (resolved_->problem.result().size() == 0) return;

    std::byte* scratch = nullptr;
    if (!workspace_.span.empty()) {
        scratch = static_cast<std::byte*>(workspace) +
                  (-address_of(workspace) & (kWorkspaceAlignment - 1));
    }
    if (!options_.packed_weights && requirements().packed_bytes > 0) {
        std::byte* const packed = scratch;
        scratch += round_up(requirements().packed_bytes, kWorkspaceAlignment);
        launch_->pack(buffers.w, packed, scratch, queue);
        buffers.w = packed;
    }
    launch_->run(buffers, scratch, queue);
}

std::string Plan::log_line() const {
    std::string line = fmt::format(
        "convops: {0} ({1}): convops-profiler bench '{2}' --device {3} --threads {4} --math {5} "
        "--weights {6} --instance {0}",
        instance().name(), source(), to_json(*resolved_).dump(), device_->info().name,
        options_.threads, kMathNames[options_.math],
        kWeightsNames[options_.packed_weights ? 1 : 0]);
    if (options_.workspace_limit) {
        line += fmt::format(" --workspace-limit {}", *options_.workspace_limit);
    }
    if (options_.alignment != kDefaultAlignment) {
        line += fmt::format(" --alignment {}", options_.alignment);
    }
    return line;
}

}  // namespace convops::core

#include "core/graph/graph_plan.hpp"

#include <chrono>
#include <numeric>

#include "core/graph/editor.hpp"
#include "core/graph/in_context.hpp"
#include "core/graph/team.hpp"

namespace convops::core {
namespace {

using Base = GraphPlan::Address::Base;

// A graph with less to read and write, and to multiply, is not worth waking a team for.
constexpr double kLeastTeamBytes = 256 << 10;
constexpr double kMultipliesPerByte = 8;

// In the order of NodeProblem's kinds.
constexpr std::array kKernelNames = {"elementwise", "layer_norm", "upsample"};

std::string kernel_name(const Device& device, const NodeProblem& problem) {
    const auto* elementwise = std::get_if<ElementwiseProblem>(&problem.kind);
    const bool is_copy = elementwise && elementwise->op_count == 0;
    return fmt::format("{}.{}", kBackendNames[static_cast<size_t>(device.info().backend)],
                       is_copy ? "copy" : kKernelNames[problem.kind.index()]);
}

}  // namespace

GraphPlan::GraphPlan(const Context& context, Network network, const GraphOptions& options)
    : device_(context.device),
      pool_(context.pool),
      alignment_(device_->is_cpu() ? 1 : options.layers.alignment),
      ports_(network, options.tensors) {
    if (!network.unfused) fuse_for_shapes(network);
    Schedule schedule = lower(network, ports_.views());
    lay_out_arena(schedule, !network.unfused);
    require(options.step_instances.size() <= schedule.steps.size(),
            "step_instance_count ({}) must be at most the number of steps ({})",
            options.step_instances.size(), schedule.steps.size());

    std::vector<void*> constants(schedule.buffers.size());
    int64_t scratch_bytes = 0;
    double effort_bytes = 0;
    for (const ScheduledStep& scheduled : schedule.steps) {
        Options wanted = options.layers;
        if (steps_.size() < options.step_instances.size())
            wanted.instance = options.step_instances[steps_.size()];
        Step& step = steps_.emplace_back(Step{scheduled.node->names});
        bind_operands(schedule, scheduled, constants, step);
        in_context([&] { return scheduled.node->label(); },
                   [&] {
                       if (const auto* layer = std::get_if<LayerProblem>(&scheduled.problem)) {
                           return plan_layer(context, *layer, wanted, step);
                       }
                       const auto& problem = std::get<NodeProblem>(scheduled.problem);
                       step.kernel = kernel_name(*device_, problem);
                       require(name_matches(wanted.instance, step.kernel),
                               "instance (\"{}\") must be {}", wanted.instance, step.kernel);
                       step.launch = device_->prepare(problem, wanted.threads);
                   });
        scratch_bytes = std::max(scratch_bytes, step.plan ? step.plan->workspace_bytes()
                                                          : step.launch->workspace_bytes());
        effort_bytes += static_cast<double>(step.bytes);
        if (step.problem) effort_bytes += step.problem->problem.work() / kMultipliesPerByte;
    }

    if (steps_.size() > 1 && effort_bytes >= kLeastTeamBytes) team_size_ = options.layers.threads;
    scratch_offset_ =
        team_size_ > 1 ? round_up(Team::bytes_for(team_size_), kWorkspaceAlignment) : 0;
    arena_offset_ = scratch_offset_ + round_up(scratch_bytes, kWorkspaceAlignment);
    const int64_t bytes = arena_offset_ + schedule.arena_bytes;
    workspace_bytes_ = bytes == 0 ? 0 : bytes + kWorkspaceAlignment - 1;
}

void* GraphPlan::keep(DeviceMemory memory, int64_t bytes) {
    constant_bytes_ += bytes;
    return constants_.emplace_back(std::move(memory)).get();
}

// `constants` has the address on the device of each constant buffer that is there already.
void GraphPlan::bind_operands(const Schedule& schedule, const ScheduledStep& scheduled,
                              std::vector<void*>& constants, Step& step) {
    for (const TensorView& view : scheduled.operands) {
        Address& address = step.operands.emplace_back();
        if (view.buffer < 0) continue;
        const Buffer& buffer = schedule.buffers[view.buffer];
        step.bytes += view.size() * size_of(view.dtype);
        address = {Base::kPort, view.buffer,
                   buffer.arena_offset + view.offset * size_of(view.dtype)};
        if (buffer.kind == Buffer::Kind::kArena) address.base = Base::kArena;
        if (buffer.kind != Buffer::Kind::kConstant) continue;
        void*& data = constants[view.buffer];
        if (!data)
            data =
                keep(share_with(device_, {buffer.constant, buffer.constant->data()}, buffer.bytes),
                     buffer.bytes);
        address.base = Base::kConstant;
        address.constant = data;
    }
}

void GraphPlan::plan_layer(const Context& context, const LayerProblem& layer, Options options,
                           Step& step) {
    step.problem = std::make_shared<const ResolvedProblem>(layer.desc);
    const Problem& problem = step.problem->problem;
    if (!problem.is_conv()) options.math = 0;
    if (!device_->is_cpu()) {
        for (const Address& address : step.operands)
            options.alignment = std::gcd(options.alignment, address.offset);
        options.alignment = std::max(options.alignment, size_of(problem.dtype()));
    }
    if (layer.weights) {
        options.packed_weights = true;
        PlannedLayer planned = layer.weights->plan(context, step.problem, options);
        step.plan = std::move(planned.plan);
        step.operands[1 + kLayerWeights] = {
            .base = Base::kConstant,
            .constant = keep(std::move(planned.packed_weights), step.plan->packed_bytes())};
        step.bytes += problem.w.byte_span().size();
    } else {
        step.plan = std::make_shared<const Plan>(context, step.problem, options,
                                                 select(context, problem, options));
    }
    if (context.log) context.log(step.plan->log_line());
}

void GraphPlan::run_step(const Step& step, const Frame& frame, const Queue& queue) const {
    NodeBuffers buffers{};
    for (size_t i = 0; i < step.operands.size(); ++i) {
        const Address& address = step.operands[i];
        if (address.base == Base::kNone) continue;
        void* base = address.base == Base::kArena ? frame.arena : address.constant;
        if (address.base == Base::kPort) base = frame.ports[address.port];
        buffers[i] = static_cast<std::byte*>(base) + address.offset;
    }
    if (step.launch) return step.launch->run(buffers, frame.scratch, queue);

    ByRole<void*> by_role{};
    by_role[Role::kOutput] = buffers[0];
    by_role[Role::kInput] = buffers[1 + kLayerX];
    by_role[Role::kWeights] = by_role[Role::kPackedWeights] = buffers[1 + kLayerWeights];
    by_role[Role::kBias] = buffers[1 + kLayerBias];
    by_role[Role::kAddend] = buffers[1 + kLayerAddend];
    step.plan->launch(step.plan->bind(by_role), frame.scratch, queue);
}

void GraphPlan::run_steps(const Frame& frame, const Queue& queue) const {
    if (!frame.step_seconds) {
        for (const Step& step : steps_) run_step(step, frame, queue);
        return;
    }
    const auto when_done = [&] {
        device_->copy(nullptr, nullptr, 0, queue.stream);  // waits for the stream
        return std::chrono::steady_clock::now();
    };
    auto start = when_done();
    for (size_t i = 0; i < steps_.size(); ++i) {
        run_step(steps_[i], frame, queue);
        const auto end = when_done();
        frame.step_seconds[i] = std::chrono::duration<double>(end - start).count();
        start = end;
    }
}

void GraphPlan::run(std::span<void* const> buffers, void* workspace, int64_t workspace_bytes,
                    Queue queue, double* step_seconds) const {
    require(workspace_bytes >= workspace_bytes_, "workspace_bytes ({}) must be at least {}",
            workspace_bytes, workspace_bytes_);
    require(workspace != nullptr || workspace_bytes_ == 0,
            "workspace is null, but the plan needs {} bytes there", workspace_bytes_);
    ports_.check(buffers, alignment_, workspace, workspace_bytes_);
    if (!queue.pool.parallel_for) queue.pool = pool_;

    auto* memory = static_cast<std::byte*>(workspace);
    if (workspace_bytes_ > 0)
        memory += -reinterpret_cast<std::uintptr_t>(workspace) % kWorkspaceAlignment;
    const Frame frame{buffers, memory + scratch_offset_, memory + arena_offset_, step_seconds};
    if (team_size_ == 1) return run_steps(frame, queue);

    auto lead = [&](const ThreadPool& team) { run_steps(frame, {queue.stream, team}); };
    const Team::Work work = [](void* state, const ThreadPool& team) {
        (*static_cast<decltype(lead)*>(state))(team);
    };
    Team(memory, team_size_).run(*device_, queue.pool, work, &lead);
}

}  // namespace convops::core

// Making a graph plan: a kernel for each step of the schedule, and a place for each operand.
#include "core/graph/graph_plan.hpp"

#include <numeric>

#include "core/graph/band.hpp"
#include "core/graph/editor.hpp"
#include "core/graph/in_context.hpp"
#include "core/graph/layer_plans.hpp"
#include "core/graph/team.hpp"

namespace convops::core {
namespace {

// A graph with less to read, write and multiply is not worth waking a team for.
constexpr double kLeastTeamBytes = 256 << 10;
constexpr double kFlopsPerByte = 16;

// A layer's launch holds its family's blocking, and in most families a copy of the problem.
constexpr int64_t kLayerPlanBytes = sizeof(Plan) + sizeof(ResolvedProblem) + 2 * sizeof(Problem);

template <class Container>
int64_t bytes_of(const Container& items) {
    return static_cast<int64_t>(std::span(items).size_bytes());
}

// In the order of NodeProblem's kinds.
constexpr std::array kKernelNames = {"elementwise", "layer_norm", "upsample"};

std::string kernel_name(const Device& device, const NodeProblem& problem) {
    const auto* elementwise = std::get_if<ElementwiseProblem>(&problem.kind);
    const char* kind = kKernelNames[problem.kind.index()];
    if (elementwise && elementwise->op_count == 0) kind = "copy";
    if (elementwise && elementwise->is_lookup()) kind = "lookup";
    return std::string(kBackendNames[static_cast<size_t>(device.info().backend)]) + "." + kind;
}

}  // namespace

class GraphPlan::Builder {
public:
    Builder(GraphPlan& plan, const Context& context, const Schedule& schedule,
            const GraphOptions& options, LayerPlans& layer_plans)
        : plan_(plan),
          context_(context),
          device_(*context.device),
          schedule_(schedule),
          options_(options),
          layer_plans_(layer_plans),
          db_version_(context.db->version()),
          slabs_(context.device),
          constants_(schedule.buffers.size()) {}

    void run() {
        require(options_.step_instances.size() <= schedule_.steps.size(),
                "step_instance_count ({}) must be at most the number of steps ({})",
                options_.step_instances.size(), schedule_.steps.size());
        plan_.steps_.reserve(schedule_.steps.size());
        for (const Stack& stack : schedule_.stacks) {
            add_steps_until(stack.first);
            add_stack(stack);
        }
        add_steps_until(schedule_.steps.size());

        double effort_bytes = 0;
        for (const Step& step : plan_.steps_) {
            effort_bytes += static_cast<double>(step.bytes) + step.flops / kFlopsPerByte;
        }
        if (plan_.steps_.size() > 1 && effort_bytes >= kLeastTeamBytes) {
            plan_.team_size_ = options_.layers.threads;
        }
        if (plan_.team_size_ > 1) {
            plan_.scratch_offset_ =
                round_up(GraphTeam::bytes_for(plan_.team_size_), kWorkspaceAlignment);
        }
        plan_.arena_offset_ = plan_.scratch_offset_ + round_up(scratch_bytes_, kWorkspaceAlignment);
        const int64_t bytes = plan_.arena_offset_ + schedule_.arena_bytes;
        plan_.workspace_bytes_ = bytes == 0 ? 0 : bytes + kWorkspaceAlignment - 1;
    }

private:
    void* keep(const DeviceMemory& memory, int64_t bytes) {
        if (plan_.constants_.insert(memory).second) plan_.constant_bytes_ += bytes;
        return memory.get();
    }

    Address address_of(const TensorView& view) {
        const Buffer& buffer = schedule_.buffers[view.buffer];
        void*& constant = constants_[view.buffer];
        if (buffer.constant && !constant) {
            constant =
                keep(share_with(context_.device, buffer.constant, buffer.bytes), buffer.bytes);
        }
        const bool has_samples = view.rank() > kRowAxis && buffer.kind != Buffer::Kind::kBand;
        const int64_t element = size_of(view.dtype);
        return {buffer.kind, view.buffer, constant, buffer.offset + view.offset * element,
                has_samples ? view.strides[kSampleAxis] * element : 0};
    }

    void bind(const ScheduledStep& step, Kernel& kernel) {
        kernel.operands.resize(step.operands.size());
        for (size_t i = 0; i < step.operands.size(); ++i) {
            if (step.operands[i].buffer >= 0) kernel.operands[i] = address_of(step.operands[i]);
        }
    }

    Options options_for(const LayerProblem& layer, const Kernel& kernel, Options options) const {
        options.packed_weights = layer.weights != nullptr;
        if (!layer.desc.is_conv()) options.math = 0;
        if (device_.is_cpu()) return options;
        for (const Address& address : kernel.operands) {
            options.alignment = std::gcd(options.alignment, address.offset);
        }
        options.alignment = std::max(options.alignment, size_of(layer.desc.dtype_of(Role::kInput)));
        return options;
    }

    // An earlier plan, if there is one and the weights are packed for it.
    std::optional<PlannedLayer> known_plan(const LayerProblem& layer,
                                           const LayerPlans::Key& key) const {
        PlannedLayer known{layer_plans_.find(key)};
        if (!known.plan) return std::nullopt;
        if (!layer.weights) return known;
        known.packed_weights = layer.weights->packed_for(device_, *known.plan);
        if (!known.packed_weights) return std::nullopt;
        return known;
    }

    PlannedLayer plan_layer(const LayerProblem& layer, const Options& options, const Plan* like) {
        plan_.own_bytes_ += kLayerPlanBytes;
        const LayerPlans::Key key{db_version_, layer.desc, options,
                                  like ? &like->instance() : nullptr};
        if (std::optional<PlannedLayer> known = known_plan(layer, key)) return std::move(*known);
        auto resolved = std::make_shared<const ResolvedProblem>(layer.desc);
        std::optional<Choice> choice;
        if (Requirements needs;
            like && examine(like->instance(), resolved->problem, options, &device_, needs)) {
            choice = {{&like->instance(), needs}, Source::kNamed};
        }
        PlannedLayer planned;
        if (layer.weights) {
            planned = layer.weights->plan(context_, std::move(resolved), options, choice, slabs_);
        } else {
            if (!choice) choice = select(context_, resolved->problem, options);
            planned.plan =
                std::make_shared<const Plan>(context_, std::move(resolved), options, *choice);
        }
        layer_plans_.add(key, planned.plan);
        return planned;
    }

    // It takes the instance of `like`, if that is given and can do it.
    Kernel make_kernel(const ScheduledStep& step, const Options& options,
                       const Plan* like = nullptr) {
        Kernel kernel;
        bind(step, kernel);
        plan_.own_bytes_ += bytes_of(kernel.operands) + int64_t{sizeof(Step)};
        const auto* layer = std::get_if<LayerProblem>(&step.problem);
        if (!layer) {
            plan_.own_bytes_ += sizeof(NodeProblem);
            kernel.launch = device_.prepare(std::get<NodeProblem>(step.problem), options.threads);
            return kernel;
        }
        PlannedLayer planned = plan_layer(*layer, options_for(*layer, kernel, options), like);
        if (layer->weights) {
            kernel.operands[1 + kLayerWeights] = {
                .base = Buffer::Kind::kConstant,
                .constant = keep(planned.packed_weights, planned.plan->packed_bytes())};
        }
        kernel.plan = std::move(planned.plan);
        return kernel;
    }

    // Adds the next step of the schedule, of which `part` is all or a band.
    const Step& add_step(const ScheduledStep& part, Options options) {
        const size_t index = plan_.steps_.size();
        const ScheduledStep& whole = schedule_.steps[index];
        if (index < options_.step_instances.size()) {
            options.instance = options_.step_instances[index];
        }
        Step step{in_context([&] { return whole.node->label(); },
                             [&] { return make_kernel(part, options); }),
                  whole.node->names};
        for (const std::string& name : step.nodes) {
            plan_.own_bytes_ += bytes_of(name) + int64_t{sizeof(std::string)};
        }
        for (const TensorView& view : whole.operands) {
            if (view.buffer >= 0) step.bytes += view.size() * size_of(view.dtype);
        }
        if (step.plan) {
            const Problem& problem = step.plan->problem()->problem;
            const double parts = static_cast<double>(whole.operands[0].size()) /
                                 static_cast<double>(part.operands[0].size());
            if (problem.is_conv()) step.flops = 2 * problem.work() * parts;
            if (step.plan->packed_bytes() > 0) step.bytes += problem.w.byte_span().size();
            step.instance = step.plan->instance().name();
            if (context_.log) context_.log(step.plan->log_line());
        } else {
            step.instance = kernel_name(device_, std::get<NodeProblem>(part.problem));
            if (!name_matches(options.instance, step.instance)) {
                fail(Status::kInvalid, "{}: instance (\"{}\") must be {}", whole.node->label(),
                     options.instance, step.instance);
            }
        }
        return plan_.steps_.emplace_back(std::move(step));
    }

    void add_steps_until(size_t end) {
        while (plan_.steps_.size() < end) {
            const Step& step = add_step(schedule_.steps[plan_.steps_.size()], options_.layers);
            scratch_bytes_ = std::max(scratch_bytes_, step.workspace_bytes());
        }
    }

    void add_stack(const Stack& stack) {
        Options options = options_.layers;
        options.threads = 1;
        std::vector<PlannedStack::Part> parts;
        int64_t kernel_bytes = 0;
        for (const Stack::Part& part : stack.parts) {
            std::vector<Kernel> kernels = {add_step(part.variants[0], options)};
            for (const ScheduledStep& variant : std::span(part.variants).subspan(1)) {
                kernels.push_back(make_kernel(variant, options, kernels[0].plan.get()));
            }
            for (const Kernel& kernel : kernels) {
                kernel_bytes = std::max(kernel_bytes, kernel.workspace_bytes());
            }
            plan_.own_bytes_ += bytes_of(part.band_variants) + bytes_of(part.band_offsets);
            parts.push_back({std::move(kernels), part.band_variants, part.band_offsets});
        }
        const int64_t workers = std::min(options_.layers.threads, stack.samples * stack.bands);
        const int64_t kernel_offset = PlannedStack::kBandsOffset + stack.band_bytes;
        const int64_t worker_bytes = kernel_offset + round_up(kernel_bytes, kWorkspaceAlignment);
        scratch_bytes_ = std::max(scratch_bytes_, workers * worker_bytes);
        plan_.stacks_.push_back({stack.first, stack.samples, stack.bands, workers, kernel_offset,
                                 worker_bytes, std::move(parts)});
    }

    GraphPlan& plan_;
    const Context& context_;
    const Device& device_;
    const Schedule& schedule_;
    const GraphOptions& options_;
    LayerPlans& layer_plans_;
    uint64_t db_version_;
    Slabs slabs_;
    std::vector<void*> constants_;  // on the device, for each buffer that is there already
    int64_t scratch_bytes_ = 0;
};

GraphPlan::GraphPlan(const Context& context, Network network, const GraphOptions& options)
    : device_(context.device),
      pool_(context.pool),
      alignment_(device_->is_cpu() ? 1 : options.layers.alignment),
      ports_(network, options.tensors) {
    if (!network.unfused) fuse_for_shapes(network);
    Schedule schedule = lower(network, ports_.views(), device_->is_cpu());
    if (!network.unfused && device_->is_cpu()) {
        form_stacks(schedule, options.layers.threads, device_->info().hardware.cpu.l2_bytes);
    }
    lay_out_arena(schedule, !network.unfused);
    Builder(*this, context, schedule, options, *network.layer_plans).run();
}

}  // namespace convops::core

// Making a graph plan: a kernel for each step of the schedule, and a place for each operand.
#include "graph/run/graph_plan.hpp"

#include <numeric>

#include "graph/ir/in_context.hpp"
#include "graph/passes/pipeline.hpp"
#include "graph/run/layer_plans.hpp"
#include "graph/run/live_weights.hpp"
#include "graph/run/team.hpp"
#include "graph/schedule/band.hpp"
#include "graph/schedule/step_problems.hpp"

namespace convops::graph {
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

    Options options_for(const LayerStep& layer, const Kernel& kernel, Options options) const {
        options.packed_weights = layer.weights || layer.has_weights_for_each_sample;
        if (!layer.desc.is_conv()) options.math = 0;
        if (device_.is_cpu()) return options;
        for (const Address& address : kernel.operands) {
            options.alignment = std::gcd(options.alignment, address.offset);
        }
        options.alignment = std::max(options.alignment, size_of(layer.desc.dtype_of(Role::kInput)));
        return options;
    }

    // An earlier plan, if there is one and the weights are packed for it.
    std::optional<PlannedLayer> known_plan(const LayerStep& layer,
                                           const LayerPlans::Key& key) const {
        PlannedLayer known{layer_plans_.find(key)};
        if (!known.plan) return std::nullopt;
        if (!layer.weights) return known;
        known.packed_weights = layer.weights->packed_for(device_, *known.plan);
        if (!known.packed_weights) return std::nullopt;
        return known;
    }

    PlannedLayer plan_layer(const LayerStep& layer, const Options& options, const Plan* like) {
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
            if (!choice) {
                choice = choose_for_live_weights(context_, layer, resolved->problem, options);
            }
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
        const auto* layer = std::get_if<LayerStep>(&step.kind);
        if (!layer) {
            plan_.own_bytes_ += sizeof(StepProblem);
            kernel.launch = device_.prepare(problem_of(step), options.threads);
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
            if (std::get<LayerStep>(whole.kind).weights) step.bytes += problem.w.byte_span().size();
            step.instance = step.plan->instance().name();
            if (context_.log) context_.log(step.plan->log_line());
        } else {
            step.instance =
                fmt::format("{}.{}", kBackendNames[static_cast<size_t>(device_.info().backend)],
                            kernel_name_of(part));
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

    // The weights that it packs go at `offset`, which moves past them.
    std::vector<Kernel> add_banded_step(std::span<const ScheduledStep> variants, int64_t& offset) {
        Options options = options_.layers;
        options.threads = 1;
        std::vector<Kernel> kernels = {add_step(variants[0], options)};
        const std::shared_ptr<const Plan> first = kernels[0].plan;
        const bool packs =
            first && std::get<LayerStep>(variants[0].kind).has_weights_for_each_sample;
        if (packs) options.packed_format = first->requirements().packed_format;
        for (const ScheduledStep& variant : variants.subspan(1)) {
            kernels.push_back(make_kernel(variant, options, first.get()));
        }
        if (!packs) return kernels;
        for (Kernel& kernel : kernels) kernel.packing_offset = offset;
        offset += round_up(first->packed_bytes(), kWorkspaceAlignment);
        return kernels;
    }

    void add_stack(const Stack& stack) {
        std::vector<BandedStep<Kernel>> parts;
        int64_t kernel_offset = PlannedStack::kBandsOffset + stack.band_bytes;
        int64_t kernel_bytes = 0;
        for (const BandedStep<ScheduledStep>& part : stack.parts) {
            std::vector<Kernel> kernels = add_banded_step(part.variants, kernel_offset);
            for (const Kernel& kernel : kernels) {
                kernel_bytes = std::max(kernel_bytes, kernel.workspace_bytes());
            }
            plan_.own_bytes_ += bytes_of(part.band_variants) + bytes_of(part.band_offsets);
            parts.push_back({std::move(kernels), part.band_variants, part.band_offsets});
        }
        const int64_t count = stack.samples * stack.bands;
        const TaskDeal tasks{std::min(options_.layers.threads, count), count,
                             kernel_offset + round_up(kernel_bytes, kWorkspaceAlignment)};
        scratch_bytes_ = std::max(scratch_bytes_, tasks.workers * tasks.worker_bytes);
        plan_.stacks_.push_back({stack.first, stack.bands, tasks, kernel_offset, std::move(parts)});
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
    network.is_for_cpu = device_->is_cpu();
    specialise_network(network);
    Schedule schedule = lower(network, ports_.views());
    if (network.runs_by_bands()) {
        form_stacks(schedule, options.layers, device_->info().hardware.cpu);
    }
    if (options.lay_out) {
        options.lay_out(network, schedule);
    } else {
        lay_out_arena(schedule, !network.unfused);
    }
    Builder(*this, context, schedule, options, *network.layer_plans).run();
}

}  // namespace convops::graph

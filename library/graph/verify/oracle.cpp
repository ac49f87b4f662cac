#include "graph/verify/oracle.hpp"

#include "core/problem/names.hpp"
#include "graph/passes/pipeline.hpp"
#include "graph/verify/rounding.hpp"

namespace convops::graph {
namespace {

// A fused step folds factors and shifts together, starts a sum from its bias, and takes constants
// that are nearly an activation's for that activation. In roundoffs of each tensor that it skips.
constexpr double kFusionRoundoffs = 32;

// A longer chain of nodes in one step is inconclusive, so that it cannot overflow the stack.
constexpr int kMaxDepth = 256;

// Every tensor is then row-major, and none is converted on its way in or out.
std::vector<TensorDesc> plain_ports(const Network& network, const Ports& recorded) {
    std::vector<Port> ports = network.inputs;
    ports.insert(ports.end(), network.outputs.begin(), network.outputs.end());
    std::vector<TensorDesc> descs;
    for (size_t i = 0; i < recorded.views().size(); ++i) {
        const TensorView& view = recorded.views()[i];
        require(ports.size() == recorded.views().size() &&
                    network.inputs.size() == recorded.input_count() &&
                    network.values[ports[i].value].name == recorded.name(i),
                "the graph was not made from desc: their inputs or outputs differ");
        descs.push_back({.name = recorded.name(i),
                         .dtype = is_mixable_float(view.dtype) ? network.dtype : view.dtype,
                         .dims = view.dims});
    }
    return descs;
}

// The position in `view` of the element at `offset` of its buffer, if it has that element.
std::optional<Shape> locate(const TensorView& view, const Shape& order, int64_t offset) {
    Shape position(view.rank());
    offset -= view.offset + view.byte_span().begin / size_of(view.dtype);
    if (offset < 0) return std::nullopt;
    for (const int64_t axis : order) {
        const int64_t stride = view.strides[axis];
        if (stride == 0 || view.dims[axis] == 1) continue;
        const int64_t steps = offset / std::abs(stride);
        if (steps >= view.dims[axis]) return std::nullopt;
        position[axis] = stride > 0 ? steps : view.dims[axis] - 1 - steps;
        offset %= std::abs(stride);
    }
    return offset == 0 ? std::optional(position) : std::nullopt;
}

}  // namespace

Oracle::Oracle(Network written, DType compute_dtype, const Recording& recording)
    : recording_(recording), network_(std::move(written)) {
    // The weights stay as they were written, but the tensors say where a plan may round.
    network_.unfused = true;
    network_.dtype = DType::kF32;
    prepare_network(network_);
    network_.dtype = compute_dtype;
    const Ports ports(network_, plain_ports(network_, recording.ports()));
    specialise_network(network_);
    schedule_ = lower(network_, ports.views());

    producers_.resize(network_.values.size());
    for (const Node& node : network_.nodes) {
        producers_[node.output] = &node;
        results_.emplace(network_.values[node.output].name, node.output);
    }
    for (const RecordedTensor& tensor : recording.tensors().subspan(ports.input_count())) {
        const auto found = results_.find(tensor.name);
        require(found != results_.end() && network_.shape(found->second) == tensor.view.dims,
                R"(the graph was not made from desc, which has no tensor "{}" of the shape {})",
                excerpt(tensor.name), to_string(tensor.view.dims));
    }
    writers_.resize(schedule_.buffers.size());
    for (const ScheduledStep& step : schedule_.steps) {
        for (const TensorView& result : results_of(step)) {
            Shape order = row_major(result.rank());
            order.sort([&](int64_t axis) { return -std::abs(result.strides[axis]); });
            writers_[result.buffer].push_back({&step, result, order});
        }
    }
}

// A plan may hold a tensor for one reader, and have another compute it afresh, without its
// rounding. It never does that with a layer's result.
const RecordedTensor* Oracle::start_from(ValueId value, const RecordedTensor& tensor) const {
    const std::string& name = network_.values[value].name;
    const Node* producer = producers_[value];
    if (!producer) return network_.values[value].is_constant() ? nullptr : recording_.find(name);
    const bool is_read = producer->operation->as_layer() || tensor.sources.contains(name);
    return is_read && !name.empty() ? recording_.find(name) : nullptr;
}

void Oracle::focus_on(const RecordedTensor& tensor) {
    focus_ = results_.at(tensor.name);
    arithmetic_ = tensor.arithmetic;
    reads_finite_values_ = true;
    incomplete_source_ = nullptr;
    known_.clear();
    evaluators_.clear();
    work_ = 0;

    std::set<const Node*> nodes = {producers_[focus_]};
    for (std::vector pending = {producers_[focus_]}; !pending.empty();) {
        const Node& node = *pending.back();
        pending.pop_back();
        for (const ValueId input : node.inputs) {
            if (input == kAbsent) continue;
            if (const RecordedTensor* recorded = start_from(input, tensor)) {
                known_[schedule_.views[input].buffer].recorded = recorded;
                reads_finite_values_ &= recorded->is_finite();
            } else if (producers_[input] && nodes.insert(producers_[input]).second) {
                pending.push_back(producers_[input]);
            }
        }
    }
    node_names_.clear();
    for (const Node* node : nodes) {
        const std::string& name = node->names.front();
        if (node_names_.empty() || name != node_names_.back()) node_names_.push_back(name);
    }
}

Estimate Oracle::load(const TensorView& view, int64_t offset) {
    ++work_;
    offset += view.offset;
    const DType narrow = is_mixable_float(view.dtype) ? arithmetic_.narrow : view.dtype;
    if (const auto& constant = schedule_.buffers[view.buffer].constant) {
        return stored_as({load_exactly(constant.get(), view.dtype, offset), 0, true}, narrow);
    }
    const Known& known = known_[view.buffer];
    if (known.recorded) {
        const std::optional<Held> held = known.recorded->at(offset, !is_mixable_float(view.dtype));
        if (!held) {
            incomplete_source_ = known.recorded;
            return kInconclusive;
        }
        const auto [low, high] = *held;
        if (low == high || std::isnan(low)) return stored_as({low, 0, true}, narrow);
        return stored_as(within_f32((low + high) / 2, (high - low) / 2), narrow);
    }
    if (const auto found = known.computed.find(offset); found != known.computed.end()) {
        return found->second;
    }
    if (depth_ == kMaxDepth) return kInconclusive;
    ++depth_;
    compute(view.buffer, offset);
    --depth_;
    return known.computed.at(offset);
}

void Oracle::compute(int32_t buffer, int64_t offset) {
    for (const auto& [step, result, order] : writers_[buffer]) {
        const std::optional<Shape> position = locate(result, order, offset);
        if (!position) continue;
        StepEvaluator& evaluate = evaluators_[step];
        if (!evaluate) evaluate = evaluator_of(*step, arithmetic_);
        const TensorView* operands = step->operands.data();
        return evaluate(
            *position, [this, operands](int i, int64_t at) { return load(operands[i], at); },
            [this, operands](const ExpectedElement& element) {
                const TensorView& view = operands[element.operand];
                known_[view.buffer].computed[view.offset + element.offset] =
                    as_written(element.real, view.dtype);
            });
    }
    fail(Status::kInternalError, "no step writes element {} of a tensor behind \"{}\"", offset,
         excerpt(network_.values[focus_].name));
}

Estimate Oracle::as_written(Estimate x, DType dtype) const {
    if (!is_mixable_float(dtype)) return stored_as(x, dtype);
    if (x.error > 0) x.error += kFusionRoundoffs * kRoundoff * std::abs(x.value);
    return stored_as(x, dtype == DType::kF32 ? dtype : arithmetic_.narrow);
}

}  // namespace convops::graph

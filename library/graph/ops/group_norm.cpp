// Group norm, and instance norm, in which each channel is a group. A norm over a whole image takes
// two passes, so it becomes two parts:
//
// - The statistics. The one step that reads x takes the mean and the variance of each row of each
//   channel, so it can run by bands behind the layer that writes x. Tiny steps combine them.
// - (x - mean) * factor + bias, as elementwise nodes. They merge with the activation that follows,
//   and can run by bands before the next layer.
#include "graph/ir/row_operation.hpp"
#include "graph/ops/channel_parameters.hpp"
#include "graph/ops/operators.hpp"
#include "graph/ops/shared.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

enum NormInput : size_t { kNormX, kNormScale, kNormBias };

constexpr Storage kStatisticsStorage{DType::kF32};

// A shorter row's two moments would be nearly as much to read as its elements.
constexpr int64_t kLeastRowElements = 16;

// The result is (terms, N, C). The scale and the bias have a value for each channel, or for
// each group.
class GroupStatistics final : public Operation {
public:
    enum Term : int64_t { kMean, kFactor, kBias };

    GroupStatistics(int64_t groups, float epsilon) : groups_(groups), epsilon_(epsilon) {}

    Shape infer(const Inputs& inputs) const override {
        const Shape& x = inputs.shape(kNormX);
        return {inputs.has(kNormBias) ? kBias + 1 : kFactor + 1, x[0], x[1]};
    }

    Shape order(const InputViews&) const override { return row_major(3); }

    void lower(StepBuilder& steps) const override {
        spread_over_channels(steps, combine_moments(steps, take_moments(steps)));
    }

private:
    using Pair = std::array<TensorView, 2>;

    static Pair allocate_pair(StepBuilder& steps, const Shape& dims, const Shape& order) {
        TensorView first = TensorView::dense(dims, order, DType::kF32);
        first.buffer = steps.allocate({2 * first.size()}, {0}, kStatisticsStorage).buffer;
        TensorView second = first;
        second.offset = first.size();
        return {first, second};
    }

    // The mean and the variance of equal parts of each channel: (N, C, parts, 1, ...).
    static Pair take_moments(StepBuilder& steps) {
        const TensorView x = steps.view(kNormX);
        const bool by_rows = element_count({x.dims.begin() + 3, x.dims.end()}) >= kLeastRowElements;
        const Shape axes = axes_from(by_rows ? 3 : 2, std::ssize(x.dims));
        const Pair moments = allocate_pair(steps, reduced(x.dims, axes), channels_last(x.rank()));
        ProgramBuilder p;
        p.store(0, p.reduce(Reduction::kMean, p.load(2)));
        p.store(1, p.reduce(Reduction::kVariance, p.load(2)));
        steps.add_rows({"moments", *p.finish(), x.dims, axes}, {moments[0], moments[1], x});
        return moments;
    }

    // The mean, and the inverse of the deviation, as (N, groups, 1). The variance of a whole is the
    // mean of its parts' variances, plus the variance of their means.
    Pair combine_moments(StepBuilder& steps, const Pair& moments) const {
        const Shape& dims = moments[0].dims;
        const Shape parts = {dims[0], groups_, dims[1] / groups_, dims[2]};
        const Shape axes = {2, 3};
        const Pair whole = allocate_pair(steps, reduced(parts, axes), row_major(parts.size()));
        ProgramBuilder p;
        const Register means = p.load(2);
        const Register within = p.reduce(Reduction::kMean, p.load(3));
        const Register variance = p.add(within, p.reduce(Reduction::kVariance, means));
        p.store(0, p.reduce(Reduction::kMean, means));
        p.store(1, p.inverse_root(variance, epsilon_));
        steps.add_rows(
            {"reduce", *p.finish(), parts, axes},
            {whole[0], whole[1], *moments[0].reshaped(parts), *moments[1].reshaped(parts)});
        const Shape groups = {dims[0], groups_, 1};
        return {*whole[0].reshaped(groups), *whole[1].reshaped(groups)};
    }

    void spread_over_channels(StepBuilder& steps, const Pair& of_groups) const {
        const Shape& dims = steps.result().dims;
        const Shape channels = {dims[1], groups_, dims[2] / groups_};
        std::vector<TensorView> operands;
        operands.reserve(kMaxStepOperands);
        for (int64_t term = 0; term < dims[0]; ++term) {
            operands.push_back(*steps.result().sliced(0, term, 1).reshaped(channels));
        }
        ProgramBuilder p;
        const auto load = [&](const TensorView& view) {
            operands.push_back(view);
            return p.load(operands.size() - 1);
        };
        const auto load_parameter = [&](NormInput input) {
            const TensorView list = steps.view(input);
            return load(*list.reshaped({groups_, list.size() / groups_}));
        };
        p.store(kMean, load(of_groups[0]));
        Register factor = load(of_groups[1]);
        if (steps.has(kNormScale)) factor = p.multiply(factor, load_parameter(kNormScale));
        p.store(kFactor, factor);
        if (steps.has(kNormBias)) p.store(kBias, load_parameter(kNormBias));
        steps.add_rows({"elementwise", *p.finish(), channels}, std::move(operands));
    }

    int64_t groups_;
    float epsilon_;
};

class GroupNorm final : public CompositeOperation {
public:
    static constexpr int64_t kEachChannel = 0;  // as the number of groups

    GroupNorm(int64_t groups, float epsilon) : groups_(groups), epsilon_(epsilon) {}

    Shape infer(const Inputs& inputs) const override {
        const Shape shape = infer_with_channel_parameters(inputs);
        require(groups_ == kEachChannel || shape[1] == kUnknown || shape[1] % groups_ == 0,
                "groups ({}) must divide the channels ({})", groups_, shape[1]);
        return shape;
    }

    ValueId decompose(NodeBuilder& nodes) const override {
        if (!nodes.knows_sizes()) return kAbsent;
        const Shape shape = nodes.shape();
        if (element_count(shape) == 0) return nodes.add(conversion(), {nodes.input()});
        const int64_t groups = groups_ == kEachChannel ? shape[1] : groups_;
        const ValueId x = groups == shape[1] ? image_behind(nodes) : nodes.input();
        const ValueId y = normalise(nodes, x, groups);
        return x == nodes.input() ? y : nodes.add(reshape_of(shape), {y});
    }

private:
    // Exporters write a group norm as an instance norm of the image, reshaped so that each group is
    // one channel. The image itself has the better layout.
    static ValueId image_behind(const NodeBuilder& nodes) {
        const Node* writer = nodes.producer(nodes.input());
        if (!writer || !writer->operation->traits().keeps_order) return nodes.input();
        const Shape& image = nodes.network().shape(writer->inputs[0]);
        const Shape& grouped = nodes.shape();
        const bool fits = image.size() >= 3 && image[0] == grouped[0] && image[1] % grouped[1] == 0;
        return fits ? writer->inputs[0] : nodes.input();
    }

    // That of a spelled group norm is zeros, and the true one follows.
    static bool adds_bias(const Inputs& inputs) {
        if (!inputs.has(kNormBias)) return false;
        const auto& bias = inputs.value(kNormBias).constant;
        return !bias || std::ranges::any_of(*bias, [](float value) { return value != 0; });
    }

    ValueId normalise(NodeBuilder& nodes, ValueId x, int64_t groups) const {
        const Shape shape = nodes.network().shape(x);
        const ValueId bias = adds_bias(nodes) ? nodes.input(kNormBias) : kAbsent;
        const ValueId terms = nodes.add(make<GroupStatistics>(groups, epsilon_),
                                        {x, nodes.input(kNormScale), bias}, kStatisticsStorage);
        const auto apply = [&](Function function, ValueId to, GroupStatistics::Term term) {
            const ValueId part = nodes.add(slice_of(0, term, term + 1), {terms});
            const Shape of_channels = reduced(shape, axes_from(2, std::ssize(shape)));
            const ValueId operand = nodes.add(reshape_of(of_channels), {part});
            const bool is_last = term + 1 == nodes.network().shape(terms)[0];
            return nodes.add(map_of(function), {to, operand},
                             is_last ? Storage{} : kStatisticsStorage);
        };
        const ValueId centred = apply(Function::kSubtract, x, GroupStatistics::kMean);
        const ValueId scaled = apply(Function::kMultiply, centred, GroupStatistics::kFactor);
        return bias != kAbsent ? apply(Function::kAdd, scaled, GroupStatistics::kBias) : scaled;
    }

    int64_t groups_;
    float epsilon_;
};

Results read_group_norm(NodeReader& node) {
    int64_t groups = GroupNorm::kEachChannel;
    if (node.op() == "group_norm") {
        node.fields.demand("groups");
        groups = node.fields.integer("groups", 1);
        require(groups >= 1, "groups ({}) must be at least 1", groups);
    }
    const OperationPtr norm = make<GroupNorm>(groups, node.epsilon());
    if (node.rank() != 2) return node.add(norm);
    std::vector<ValueId> inputs = node.node().inputs;
    inputs[kNormX] = node.add(unsqueeze_of({2}), {node.input()});
    return node.add(squeeze_of({2}), {node.add(norm, inputs)});
}

}  // namespace

OpTable operators::group_norm() {
    return {
        {"group_norm", {"groups", "epsilon"}, 1, 3, read_group_norm},
        {"instance_norm", {"epsilon"}, 1, 3, read_group_norm},
    };
}

}  // namespace convops::graph

// The indices of max pooling, and the unpooling that reads them.
//
// A problem's indices count within a plane. So for flat ones, which count within the whole tensor,
// the problem sees a row-major tensor as one plane.
#include "graph/ops/unpool.hpp"
#include "core/problem/shape.hpp"
#include "graph/ops/operators.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

Storage storage_in_step(const StepBuilder& steps) {
    const bool is_f64 = steps.view().dtype == DType::kF64;
    return {is_f64 ? DType::kF64 : steps.network().dtype};
}

// No step copies indices, so they must have the strides for it.
TensorView reshaped_in_place(const StepBuilder& steps, const TensorView& view, const Shape& shape) {
    if (const std::optional<TensorView> same = view.reshaped(shape)) return *same;
    fail(Status::kUnsupported, "{}: flat indices must be row-major", steps.node().label());
}

void add_step(StepBuilder& steps, ProblemDesc desc, const TensorView& x, const TensorView& indices,
              const TensorView& result) {
    desc.dtype = x.dtype;
    desc.rank = static_cast<int64_t>(x.rank()) - 2;
    desc.batch = x.dims[0];
    desc.in_channels = x.dims[1];
    desc.input = {};
    std::copy(x.dims.begin() + 2, x.dims.end(), desc.input.begin());
    std::vector<TensorView> operands(1 + kLayerOperandCount);
    operands[0] = result;
    operands[1 + kLayerX] = x;
    operands[1 + kLayerIndices] = indices;
    steps.add_layer({std::move(desc)}, std::move(operands));
}

Shape natural_order(const InputViews& inputs, bool is_flat) {
    const size_t rank = inputs.shape().size();
    return is_flat ? row_major(rank) : channels_last(rank);
}

// The batch and the channels become a further spatial axis.
Shape with_planes_stacked(const Shape& shape) {
    Shape stacked = {1, 1, shape[0] * shape[1]};
    for (size_t axis = 2; axis < shape.size(); ++axis) stacked.push_back(shape[axis]);
    return stacked;
}

// The window that pools each of those planes alone.
void stack_planes(ProblemDesc& desc) {
    resolve_shape(desc);
    for (Sizes* sizes : {&desc.kernel, &desc.stride, &desc.dilation}) {
        *sizes = {1, (*sizes)[0], (*sizes)[1]};
    }
    for (Sizes* sizes : {&desc.pad, &*desc.pad_end}) *sizes = {0, (*sizes)[0], (*sizes)[1]};
    desc.out_channels = 0;
}

// A node has one result, so this pools again, and drops the values.
class PoolIndices final : public Operation {
public:
    PoolIndices(WindowLayer pool, bool is_flat) : pool_(std::move(pool)), is_flat_(is_flat) {}

    Shape infer(const Inputs& inputs) const override { return pool_.infer(inputs); }
    Shape order(const InputViews& inputs) const override { return natural_order(inputs, is_flat_); }

    void lower(StepBuilder& steps) const override {
        const Storage storage = storage_in_step(steps);
        ProblemDesc desc = pool_.problem(steps.shape(), {});
        desc.indices = true;
        TensorView x = steps.view();
        TensorView indices = steps.result();
        if (is_flat_) {
            stack_planes(desc);
            x = steps.reshaped(x, with_planes_stacked(x.dims), storage);
            indices = reshaped_in_place(steps, indices, with_planes_stacked(indices.dims));
        }
        add_step(steps, desc, steps.stored_as(x, storage), indices,
                 steps.allocate(indices.dims, indices.order(), storage));
    }

private:
    WindowLayer pool_;
    bool is_flat_;
};

class MaxUnpool final : public Operation {
public:
    enum Input : size_t { kX, kIndices };

    // The window gives the size if `output_size` is empty.
    MaxUnpool(ProblemDesc window, SizeList output_size, bool is_flat)
        : window_(std::move(window)), output_size_(std::move(output_size)), is_flat_(is_flat) {}

    Shape infer(const Inputs& inputs) const override {
        Shape shape = inputs.shape(kX);
        require(std::ranges::equal(inputs.shape(kIndices), shape, agree),
                "the shape of the indices ({}) must be that of x ({})",
                to_string(inputs.shape(kIndices)), to_string(shape));
        const Shape sizes = output_size_.empty() ? sizes_by_window(shape) : given_sizes(inputs);
        std::ranges::copy(sizes, shape.begin() + 2);
        return shape;
    }

    Shape order(const InputViews& inputs) const override { return natural_order(inputs, is_flat_); }

    void lower(StepBuilder& steps) const override {
        const Storage storage = storage_in_step(steps);
        const auto as_problem = [&](const Shape& shape) {
            return is_flat_ ? Shape{1, 1, element_count(shape)} : shape;
        };
        const Shape pooled = as_problem(steps.shape(kX));
        const Shape unpooled = as_problem(steps.result().dims);
        ProblemDesc desc{.op = Op::kMaxUnpool};
        std::copy(unpooled.begin() + 2, unpooled.end(), desc.output_size.begin());
        const TensorView x = steps.reshaped(steps.view(kX), pooled, storage);
        const TensorView indices = reshaped_in_place(steps, steps.view(kIndices), pooled);
        steps.write_reshaped(steps.result(), unpooled, storage,
                             [&](const TensorView& to) { add_step(steps, desc, x, indices, to); });
    }

private:
    Shape given_sizes(const Inputs& inputs) const {
        const Shape known = evaluate(output_size_, inputs, 1);
        require(std::ranges::min(known) >= 1, "output_size ({}) must be at least 1",
                to_string(known));
        return evaluate(output_size_, inputs, kUnknown);
    }

    Shape sizes_by_window(const Shape& x) const {
        ProblemDesc desc = window_;
        desc.in_channels = 1;
        for (int i = 0; i < desc.rank; ++i) desc.input[i] = x[2 + i] == kUnknown ? 1 : x[2 + i];
        resolve_shape(desc);
        Shape sizes;
        for (int i = 0; i < desc.rank; ++i) {
            sizes.push_back(x[2 + i] == kUnknown ? kUnknown : output_size(desc, i));
        }
        return sizes;
    }

    ProblemDesc window_;
    SizeList output_size_;
    bool is_flat_;
};

// They may need a row-major copy of x.
bool read_flat_indices(const NodeReader& node) {
    const bool is_flat = node.fields.flag("flat_indices");
    if (is_flat && node.dtype(0) == DType::kF64) {
        fail(Status::kUnsupported, "flat_indices are not served in f64");
    }
    return is_flat;
}

Results read_max_unpool(NodeReader& node) {
    const Storage storage = node.require_floats_or_f64(1);
    require(node.dtype(MaxUnpool::kIndices) == DType::kI64, "the indices ({}) must be i64",
            node.dtype_name(MaxUnpool::kIndices));
    require(node.rank() >= 3 && node.rank() <= 5,
            "x (of rank {}) must have a batch, channels and 1 to 3 spatial sizes", node.rank());
    ProblemDesc window{.op = Op::kMaxUnpool, .rank = node.rank() - 2};
    SizeList output_size;
    if (node.fields.find("output_size")) {
        output_size = node.spatial_sizes("output_size");
    } else {
        node.fields.demand("kernel");
        read_layer_keys(node, window);
    }
    const OperationPtr unpool = make<MaxUnpool>(window, output_size, read_flat_indices(node));
    return node.add(unpool, node.node().inputs, storage);
}

}  // namespace

ValueId add_indices(NodeReader& node, const WindowLayer& max_pool) {
    const bool is_flat = read_flat_indices(node);
    if (is_flat && max_pool.desc.rank > 2) {
        fail(Status::kUnsupported, "flat_indices are served for 1 or 2 spatial dimensions, not {}",
             max_pool.desc.rank);
    }
    return node.add(make<PoolIndices>(max_pool, is_flat), {node.input()}, {DType::kI64});
}

OpTable operators::unpool() {
    return {{"max_unpool", window_keys({"output_size", "flat_indices"}), 2, 2, read_max_unpool,
             kChecksDtypes}};
}

}  // namespace convops::graph

// Channels as square blocks of pixels, and back. Each is one copy between views of rank 6.
#include "core/problem/shape.hpp"
#include "graph/ops/operators.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

class BlockShuffle final : public Operation {
public:
    BlockShuffle(bool is_to_space, int64_t block, bool has_channels_first)
        : is_to_space_(is_to_space), block_(block), has_channels_first_(has_channels_first) {}

    Shape infer(const Inputs& inputs) const override {
        const Shape& x = inputs.shape();
        const int64_t area = checked_product(block_, block_, "the block");
        if (is_to_space_) {
            return {x[0], divided(x[1], area, "channels"), times(x[2], block_),
                    times(x[3], block_)};
        }
        return {x[0], times(x[1], area), divided(x[2], block_, "height"),
                divided(x[3], block_, "width")};
    }

    Traits traits() const override { return {.moved_inputs = 1}; }
    Shape order(const InputViews&) const override { return channels_last(4); }

    void lower(StepBuilder& steps) const override {
        if (is_to_space_) return steps.copy(deep(steps.view()), wide(steps.result()));
        steps.copy(wide(steps.view()), deep(steps.result()));
    }

private:
    static int64_t times(int64_t size, int64_t factor) {
        return size == kUnknown ? kUnknown : checked_product(size, factor, "the result");
    }

    static int64_t divided(int64_t size, int64_t divisor, const char* what) {
        if (size == kUnknown) return kUnknown;
        require(size % divisor == 0, "the {} of x ({}) must be a multiple of {}", what, size,
                divisor);
        return size / divisor;
    }

    // These two give (N, C, H, row in the block, W, column in the block).
    TensorView wide(const TensorView& image) const {
        const Shape& dims = image.dims;
        return *image.reshaped(
            {dims[0], dims[1], dims[2] / block_, block_, dims[3] / block_, block_});
    }

    TensorView deep(const TensorView& image) const {
        const Shape& dims = image.dims;
        const int64_t channels = dims[1] / block_ / block_;
        if (has_channels_first_) {
            return image.reshaped({dims[0], channels, block_, block_, dims[2], dims[3]})
                ->transposed({0, 1, 4, 2, 5, 3});
        }
        return image.reshaped({dims[0], block_, block_, channels, dims[2], dims[3]})
            ->transposed({0, 3, 4, 1, 5, 2});
    }

    bool is_to_space_;
    int64_t block_;
    bool has_channels_first_;  // among the deep tensor's channels, before the place in the block
};

Results read_block_shuffle(NodeReader& node) {
    node.require_float_or_int8();
    require(node.rank() == 4, "x (of rank {}) must have a batch, channels, a height and a width",
            node.rank());
    node.fields.demand("block");
    const int64_t block = node.fields.integer("block", 1);
    require(block >= 1, "block ({}) must be at least 1", block);
    const size_t order = node.fields.choice("order", std::array{"channels_first", "channels_last"});
    return node.add(make<BlockShuffle>(node.op() == "depth_to_space", block, order == 0));
}

}  // namespace

OpTable operators::depth_to_space() {
    return {
        {"depth_to_space", {"block", "order"}, 1, 1, read_block_shuffle, kChecksDtypes},
        {"space_to_depth", {"block", "order"}, 1, 1, read_block_shuffle, kChecksDtypes},
    };
}

}  // namespace convops::graph

// Shape inference. A graph is checked with the sizes that it states, and a plan with all of them.
#include "core/base/error.hpp"
#include "core/graph/layer.hpp"
#include "core/problem/shape.hpp"

namespace convops::core {
namespace {

// Whether two sizes can be equal.
bool agree(int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; }

int64_t product(const Shape& shape) { return is_known(shape) ? element_count(shape) : kUnknown; }

Shape broadcast(Shape a, const Shape& b) {
    const Shape given = a;
    if (a.size() < b.size()) a.insert(a.begin(), b.size() - a.size(), 1);
    for (size_t i = 0; i < b.size(); ++i) {
        int64_t& size = a[a.size() - b.size() + i];
        if (size != 1 && b[i] != 1 && !agree(size, b[i])) {
            fail(Status::kInvalid, "the shapes {} and {} must broadcast", to_string(given),
                 to_string(b));
        }
        if (size == 1 || (size == kUnknown && b[i] != 1)) size = b[i];
    }
    return a;
}

Shape reshape_to(const Shape& x, Shape shape) {
    const auto rest = std::ranges::find(shape, -1);
    const bool has_rest = rest != shape.end();
    if (has_rest) *rest = 1;
    for (size_t i = 0; i < shape.size(); ++i) {
        if (shape[i] == 0) shape[i] = x[i];
    }
    check_shape(shape, "the result");
    const int64_t count = product(x);
    const int64_t stated = product(shape);
    if (has_rest) *rest = kUnknown;
    if (count == kUnknown) return shape;
    if (has_rest && count == 0) {  // of an empty batch: what the rest would be for one sample
        const auto filled = [](Shape sizes) {
            std::ranges::replace_if(sizes, [](int64_t size) { return size < 1; }, 1);
            return element_count(sizes);
        };
        *rest = stated == 0 ? filled(x) / filled(shape) : 0;
        return shape;
    }
    if (has_rest ? count % stated != 0 : count != stated) {
        fail(Status::kInvalid, "the {} elements of x ({}) must fit the shape {}", count,
             to_string(x), to_string(shape));
    }
    if (has_rest) *rest = count / stated;
    return shape;
}

class Inference {
public:
    Inference(const Network& network, const Node& node)
        : network_(network), node_(node), x_(network.shape(node.inputs[0])) {}

    Shape operator()(const Layer& layer) const { return infer_layer_shape(network_, node_, layer); }

    Shape operator()(const Elementwise&) const {
        Shape shape;
        for (const ValueId input : node_.inputs) shape = broadcast(shape, network_.shape(input));
        return shape;
    }

    Shape operator()(const Rescale& rescale) const {
        for (const size_t i : {Rescale::kScale, Rescale::kZeroPoint}) {
            if (node_.inputs[i] == kAbsent) continue;
            const Shape& shape = network_.shape(node_.inputs[i]);
            const char* what = i == Rescale::kScale ? "the scale" : "the zero point";
            require(shape.size() <= 1, "{} (of shape {}) must be a number or a list", what,
                    to_string(shape));
            if (shape.empty() || shape[0] == 1) continue;
            require(rescale.axis >= 0 && rescale.axis < std::ssize(x_),
                    "axis must be an axis of x, which has rank {}", x_.size());
            require(agree(shape[0], x_[rescale.axis]),
                    "{} has {} values, but needs 1, or one for each position on axis {} ({})", what,
                    shape[0], rescale.axis, x_[rescale.axis]);
        }
        return x_;
    }

    Shape operator()(const Convert&) const { return x_; }
    Shape operator()(const Reinterpret&) const { return x_; }
    Shape operator()(const Lookup&) const { return x_; }
    Shape operator()(const BatchNorm&) const { return with_parameters_along(1); }
    Shape operator()(const LayerNorm& norm) const { return with_parameters_along(norm.axis); }

    Shape operator()(const Concat& concat) const {
        Shape shape = x_;
        for (size_t k = 1; k < node_.inputs.size(); ++k) {
            const Shape& part = network_.shape(node_.inputs[k]);
            bool fits = part.size() == shape.size();
            // A part that adds nothing need not match the others.
            if (fits && part[concat.axis] == 0) continue;
            if (fits && shape[concat.axis] == 0) {
                shape = part;
                continue;
            }
            for (int64_t i = 0; fits && i < std::ssize(shape); ++i) {
                if (i == concat.axis) continue;
                fits = agree(shape[i], part[i]);
                shape[i] = std::max(shape[i], part[i]);
            }
            if (!fits) {
                fail(Status::kInvalid, "the shapes {} and {} must differ only in axis {}",
                     to_string(x_), to_string(part), concat.axis);
            }
            int64_t& total = shape[concat.axis];
            const int64_t more = part[concat.axis];
            total = total == kUnknown || more == kUnknown
                        ? kUnknown
                        : checked_product(total + more, 1, "the result");
        }
        return shape;
    }

    Shape operator()(const SplitPart& part) const {
        Shape shape = x_;
        int64_t& size = shape[part.axis];
        require(agree(size, part.total), "the sum of sizes ({}) must be the size of axis {} ({})",
                part.total, part.axis, size);
        if (size != kUnknown || part.total != kUnknown) size = part.range_in(size).size();
        return shape;
    }

    Shape operator()(const Slice& slice) const {
        Shape shape = x_;
        for (const SliceAxis& cut : slice.axes) {
            if (x_[cut.axis] != kUnknown) shape[cut.axis] = cut.positions_in(x_[cut.axis]).second;
        }
        return shape;
    }

    Shape operator()(const Pad& pad) const {
        Shape shape = x_;
        for (size_t i = 0; i < shape.size(); ++i) {
            if (shape[i] == kUnknown) continue;
            shape[i] += pad.pad[i] + pad.pad_end[i];
            require(shape[i] >= 0, "axis {} has size {}, so it cannot be cropped by {}", i, x_[i],
                    x_[i] - shape[i]);
        }
        const bool is_empty = std::ranges::count(shape, 0) > 0;
        for (int64_t i = 0; i < std::ssize(shape); ++i) {
            const bool any_width_fits =
                is_empty || x_[i] == kUnknown || (pad.with == Padding::kCircular && x_[i] > 0);
            check_padding(pad.with, any_width_fits ? INT64_MAX : x_[i], pad.pad[i], pad.pad_end[i],
                          i);
        }
        return shape;
    }

    Shape operator()(const Transpose& transpose) const { return permuted(x_, transpose.axes); }

    Shape operator()(const Reshape& reshape) const {
        Shape shape = x_;
        const Shape& axes = reshape.values;
        switch (reshape.form) {
            case Reshape::Form::kShape:
                return reshape_to(x_, reshape.values);
            case Reshape::Form::kFlatten:
                return {product({x_.begin(), x_.begin() + axes[0]}),
                        product({x_.begin() + axes[0], x_.end()})};
            case Reshape::Form::kSqueeze:
                for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
                    require(agree(x_[*axis], 1), "the size of axis {} ({}) must be 1", *axis,
                            x_[*axis]);
                    shape.erase(shape.begin() + *axis);
                }
                break;
            case Reshape::Form::kUnsqueeze:
                for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
                break;
        }
        return shape;
    }

    Shape operator()(const Upsample& upsample) const {
        Shape shape = x_;
        for (size_t i = 0; i + 2 < shape.size(); ++i) {
            int64_t& size = shape[2 + i];
            require(size != 0 || upsample.output_size[i] == 0,
                    "spatial dimension {} of x must not be empty", i);
            if (size != kUnknown) size = upsample.axis(i, size).out;
            if (upsample.output_size[i] != 0) size = upsample.output_size[i];
        }
        return shape;
    }

private:
    // The shape of x, whose other inputs are constants with a value for each position on `axis`.
    Shape with_parameters_along(int64_t axis) const {
        Shape shape = x_;
        for (size_t i = 1; i < node_.inputs.size(); ++i) {
            if (node_.inputs[i] == kAbsent) continue;
            const Value& value = network_.values[node_.inputs[i]];
            if (!value.is_constant()) {
                fail(Status::kUnsupported, "inputs[{}] must be a constant", i);
            }
            if (value.shape.size() != 1 || !agree(value.shape[0], shape[axis])) {
                fail(Status::kInvalid, "the shape of inputs[{}] ({}) must be {}", i,
                     to_string(value.shape), to_string({shape[axis]}));
            }
            shape[axis] = value.shape[0];
        }
        return shape;
    }

    const Network& network_;
    const Node& node_;
    const Shape& x_;
};

}  // namespace

Range SplitPart::range_in(int64_t size) const {
    if (total != kUnknown) return range;
    const int64_t part = ceil_div(size, count);
    return {std::min(index * part, size), std::min((index + 1) * part, size)};
}

std::pair<int64_t, int64_t> SliceAxis::positions_in(int64_t size) const {
    const int64_t least = step > 0 ? 0 : -1;
    const auto resolve = [&](int64_t i) {
        return std::clamp(i < 0 ? i + size : i, least, size + least);
    };
    const int64_t first = resolve(start);
    const int64_t length = step > 0 ? resolve(end) - first : first - resolve(end);
    return {first, std::max<int64_t>(ceil_div(length, std::abs(step)), 0)};
}

UpsampleAxis Upsample::axis(size_t i, int64_t in) const {
    UpsampleAxis axis{.in = in, .out = output_size[i], .linear = linear, .rounding = rounding};
    axis.numerator = static_cast<double>(in);
    axis.denominator = static_cast<double>(axis.out);
    if (axis.out == 0) {
        // Rounded as an f32 product is, so that 10 * 0.7F gives 7, while that loses no whole unit.
        double size = static_cast<double>(in) * scale[i];
        if (size < 0x1p24) size = static_cast<float>(size);
        require(size <= 0x1p56, "scale[{}] ({}) times {} must be at most 2^56", i, scale[i], in);
        axis.out = static_cast<int64_t>(size);
        axis.numerator = 1;
        axis.denominator = scale[i];
    }
    if (coordinates == Coordinates::kAlignCorners) {
        axis.numerator = static_cast<double>(in - 1);
        axis.denominator = static_cast<double>(std::max<int64_t>(axis.out - 1, 1));
    }
    const bool centres = coordinates == Coordinates::kHalfPixel ||
                         (coordinates == Coordinates::kPytorchHalfPixel && axis.out > 1);
    axis.shift = centres ? 0.5 : 0;
    return axis;
}

Shape infer_shape(const Network& network, const Node& node) {
    Shape shape = std::visit(Inference(network, node), node.operation);
    check_shape(shape, "the result");
    return shape;
}

}  // namespace convops::core

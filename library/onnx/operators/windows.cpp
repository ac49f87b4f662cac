// The attributes of convolutions and pooling. Where ONNX Runtime departs from ONNX's text, the keys
// follow ONNX Runtime, or the node is left to it.

#include "onnx/operators/windows.hpp"

#include <algorithm>

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

// From this opset on, ONNX Runtime's average never counts what a window hangs over the padding.
constexpr int kAveragePoolRewriteOpset = 19;

// One spatial axis of a layer.
struct Axis {
    int64_t size;  // of the input, or kOpenSize
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
    int64_t pad_end;

    int64_t extent() const { return (kernel - 1) * dilation + 1; }
    int64_t least_size() const { return std::max<int64_t>(size, 1); }
    bool is_padded() const { return pad > 0 || pad_end > 0; }

    // The least padding that SAME may call for. Where that is negative, ONNX Runtime crops.
    int64_t least_same_padding() const {
        const int64_t last_step = size == kOpenSize ? stride : (size + stride - 1) % stride + 1;
        return extent() - last_step;
    }

    bool may_have_partial_window() const {
        return stride > 1 && least_size() + pad + pad_end < extent();
    }

    // Of a convolution's or a pooling's result. It is open where runtimes may differ on it.
    int64_t result_size(bool is_same, bool rounds_up) const {
        if (size == kOpenSize) return kOpenSize;
        if (is_same) return (size + stride - 1) / stride;
        const int64_t slack = size + pad + pad_end - extent();
        if (slack < 0 || (rounds_up && slack % stride != 0)) return kOpenSize;
        const bool last_is_padding = rounds_up && slack >= size + pad;
        return last_is_padding ? kOpenSize : slack / stride + 1;
    }

    // A dilated window can step over a small input.
    bool may_have_empty_window() const { return is_padded() && least_size() < dilation; }
};

class Window {
public:
    Window(NodeReader& t, const Integers& kernel) : auto_pad_(t.text("auto_pad", "NOTSET")) {
        const size_t rank = kernel.size();
        const Integers strides = read_sizes(t, "strides", rank, 1);
        const Integers dilations = read_sizes(t, "dilations", rank, 1);
        Integers pads = read_sizes(t, "pads", 2 * rank, 0);
        if (is_same() || auto_pad_ == "VALID") std::ranges::fill(pads, 0);
        for (size_t i = 0; i < rank; ++i) {
            require(kernel[i] > 0 && kernel[i] <= INT32_MAX, "its kernel's size is not known");
            axes_.push_back({t.input(0).fixed_size(kFirstSpatialAxis + i), kernel[i], strides[i],
                             dilations[i], pads[i], pads[rank + i]});
        }
    }

    const std::vector<Axis>& axes() const { return axes_; }
    bool is_same() const { return auto_pad_ == "SAME_UPPER" || auto_pad_ == "SAME_LOWER"; }

    template <class Predicate>
    bool any_axis(Predicate predicate) const {
        return std::ranges::any_of(axes_, predicate);
    }

    // Half of a total of -1 is none, so ONNX Runtime then reads the same pixels as ONNX.
    void require_no_cropping() const {
        require(!is_same() || !any_axis([](const Axis& a) { return a.least_same_padding() < -1; }),
                "its SAME padding may be negative");
    }

    Attributes keys() const {
        Attributes keys{{"stride", each(&Axis::stride)}, {"dilation", each(&Axis::dilation)}};
        if (is_same()) {
            keys["pad_mode"] = auto_pad_ == "SAME_UPPER" ? "same_upper" : "same_lower";
        } else {
            keys["pad"] = each(&Axis::pad);
            keys["pad_end"] = each(&Axis::pad_end);
        }
        return keys;
    }

private:
    static Integers read_sizes(NodeReader& t, const std::string& name, size_t count,
                               int64_t least) {
        Integers sizes = t.find<Integers>(name).value_or(Integers{});
        if (sizes.empty()) sizes.assign(count, least);
        const auto is_in_range = [&](int64_t size) { return size >= least && size <= INT32_MAX; };
        require(sizes.size() == count && std::ranges::all_of(sizes, is_in_range),
                "its " + name + " do not suit its kernel");
        return sizes;
    }

    Integers each(int64_t Axis::* field) const {
        Integers values;
        values.reserve(axes_.size());
        for (const Axis& axis : axes_) values.push_back(axis.*field);
        return values;
    }

    std::string auto_pad_;
    std::vector<Axis> axes_;
};

Window conv_window(NodeReader& t, const Tensor& weights) {
    const Integers stated = t.find<Integers>("kernel_shape").value_or(Integers{});
    if (!stated.empty()) return {t, stated};
    require(weights.shape && weights.rank() > kFirstSpatialAxis, "its kernel's size is not known");
    return {t, Integers(weights.shape->begin() + kFirstSpatialAxis, weights.shape->end())};
}

// A ConvTranspose's spatial sizes, or none if its padding decides them.
Integers stated_output_size(NodeReader& t, const Window& window) {
    Integers sizes = t.find<Integers>("output_shape").value_or(Integers{});
    if (sizes.size() == window.axes().size() + kFirstSpatialAxis) {
        sizes.erase(sizes.begin(), sizes.begin() + kFirstSpatialAxis);
    }
    require(sizes.empty() || sizes.size() == window.axes().size(),
            "its output_shape does not suit its kernel");
    return sizes;
}

Window pool_window(NodeReader& t) {
    const Window window(t, t.find<Integers>("kernel_shape").value_or(Integers{}));
    window.require_no_cropping();
    // ONNX Runtime pads for the kernel without its dilation, and so gives fewer results.
    require(!window.is_same() ||
                !window.any_axis([](const Axis& axis) { return axis.extent() > axis.kernel; }),
            "it has SAME padding and a dilation");
    // ONNX Runtime's maximum is then the lowest finite number, and its average may be NaN.
    require(!window.any_axis(&Axis::may_have_empty_window), "a window may hold padding alone");
    return window;
}

Attributes pool_keys(NodeReader& t, const Window& window) {
    Attributes keys = window.keys();
    const std::optional<Integers> kernel = t.find<Integers>("kernel_shape");
    require(kernel.has_value(), "it has no kernel_shape");
    keys["kernel"] = *kernel;
    keys["ceil_mode"] = t.integer("ceil_mode", 0) != 0 && !window.is_same();
    keys["short_input"] = true;
    return keys;
}

}  // namespace

Attributes conv_keys(NodeReader& t, const Tensor& weights) {
    const Window window = conv_window(t, weights);
    window.require_no_cropping();
    Attributes keys = window.keys();
    keys["groups"] = t.integer("group", 1);
    return keys;
}

Attributes conv_transpose_keys(NodeReader& t) {
    const Window window = conv_window(t, t.input(1));
    Integers extra = t.find<Integers>("output_padding").value_or(Integers{});
    extra.resize(window.axes().size());
    const Integers stated = stated_output_size(t, window);
    for (size_t i = 0; window.is_same() && stated.empty() && i < extra.size(); ++i) {
        const Axis& axis = window.axes()[i];
        require(extra[i] >= axis.stride - axis.extent(), "its SAME padding is negative");
    }
    Attributes keys = window.keys();
    keys["groups"] = t.integer("group", 1);
    keys["output_padding"] = extra;
    if (stated.empty()) return keys;
    keys["output_size"] = stated;
    keys.erase("pad");
    keys.erase("pad_end");
    return keys;
}

Attributes max_pool_keys(NodeReader& t) {
    t.ignore("storage_order");  // of the indices
    return pool_keys(t, pool_window(t));
}

Attributes lp_pool_keys(NodeReader& t) { return pool_keys(t, pool_window(t)); }

// With an output_shape, ONNX Runtime's indices count within that, as MaxPool's do. ONNX's text has
// them count within the size that the window gives.
Attributes unpool_keys(NodeReader& t) {
    const Integers kernel = t.find<Integers>("kernel_shape").value_or(Integers{});
    Attributes keys = Window(t, kernel).keys();
    keys["kernel"] = kernel;
    if (!t.has_input(2)) return keys;
    const Sizes shape = t.sizes("output_shape", 2);
    require(std::ssize(shape) == t.rank() && t.rank() > kFirstSpatialAxis,
            "its output_shape does not suit its input");
    for (int64_t axis = 0; axis < kFirstSpatialAxis; ++axis) {
        const int64_t size = t.input(0).fixed_size(axis);
        require(size == kOpenSize || shape[axis].number().value_or(size) == size,
                "its output_shape has another batch, or other channels");
    }
    return {{"output_size", to_attribute(Sizes(shape.begin() + kFirstSpatialAxis, shape.end()))}};
}

Attributes average_pool_keys(NodeReader& t) {
    const Window window = pool_window(t);
    Attributes keys = pool_keys(t, window);
    bool counts_padding = t.integer("count_include_pad", 0) != 0;
    const bool rounds_up = std::get<bool>(keys["ceil_mode"]);
    const bool is_rewritten = t.node().opset >= kAveragePoolRewriteOpset;
    const bool has_codes = t.input(0).dequantized_codes() != nullptr;
    // Its older kernels and its 8-bit ones divide by the whole window, in some releases.
    require(!counts_padding || !rounds_up || (is_rewritten && !has_codes),
            "ONNX Runtime's kernels differ on what they count in ceil_mode");
    if (is_rewritten && counts_padding && !rounds_up && !window.is_same() &&
        window.any_axis(&Axis::may_have_partial_window)) {
        // A graph counts the overhang of a partial window as padding.
        require(!has_codes && !window.any_axis(&Axis::is_padded),
                "its window may be larger than its padded input");
        counts_padding = false;
    }
    keys["count_include_pad"] = counts_padding;
    return keys;
}

void infer_convolution(Inference& in, size_t weights) {
    in.share_rank({0, weights});
    const Window window = conv_window(in, in.input(weights));
    Integers shape{in.input(0).fixed_size(0), in.input(weights).fixed_size(0)};
    for (const Axis& axis : window.axes()) {
        shape.push_back(axis.result_size(window.is_same(), false));
    }
    in.set_shape(shape);
}

void infer_conv_transpose(Inference& in) {
    in.share_rank({0, 1});
    const Window window = conv_window(in, in.input(1));
    const Integers stated = stated_output_size(in, window);
    Integers extra = in.find<Integers>("output_padding").value_or(Integers{});
    extra.resize(window.axes().size());
    Integers shape{in.input(0).fixed_size(0),
                   multiply_sizes(in.input(1).fixed_size(1), in.integer("group", 1))};
    for (size_t i = 0; i < extra.size(); ++i) {
        const Axis& axis = window.axes()[i];
        const int64_t spread = multiply_sizes(axis.size - 1, axis.stride);
        const int64_t whole = add_sizes(add_sizes(spread, axis.extent()), extra[i]);
        const bool is_open = whole == kOpenSize || window.is_same();
        shape.push_back(is_open ? kOpenSize : whole - axis.pad - axis.pad_end);
        if (!stated.empty()) shape.back() = stated[i];
    }
    in.set_shape(shape);
}

void infer_pool(Inference& in) {
    in.share_rank({0});
    const Window window(in, in.find<Integers>("kernel_shape").value_or(Integers{}));
    require(in.integer("channels_last", 0) == 0, "its channels are last");
    const bool rounds_up = in.integer("ceil_mode", 0) != 0;
    Integers shape{in.input(0).fixed_size(0), in.input(0).fixed_size(1)};
    for (const Axis& axis : window.axes()) {
        const bool is_odd = window.is_same() && (rounds_up || axis.extent() > axis.kernel);
        shape.push_back(is_odd ? kOpenSize : axis.result_size(window.is_same(), rounds_up));
    }
    in.set_shape(shape);
}

void infer_global_pool(Inference& in) {
    in.share_rank({0});
    require(in.integer("channels_last", 0) == 0, "its channels are last");
    Integers shape = in.shape();
    for (size_t axis = kFirstSpatialAxis; axis < shape.size(); ++axis) shape[axis] = 1;
    in.set_shape(shape);
}

}  // namespace convops::onnx

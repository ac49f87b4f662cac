// Resizing an image, as ONNX's Resize does.
#include "graph/ops/operators.hpp"
#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

enum class Coordinates { kHalfPixel, kPytorchHalfPixel, kAlignCorners, kAsymmetric };

constexpr float kDefaultCubicCoefficient = -0.75F;

// Along a longer axis, a position in f32 could be a whole pixel off.
constexpr int64_t kMostF32Pixels = 1 << 21;

class Upsample final : public Operation {
public:
    // It has a scale or an output size.
    Upsample(const std::array<float, 3>& scale, SizeList output_size, Coordinates coordinates,
             const ResampleAxis& method)
        : scale_(scale),
          output_size_(std::move(output_size)),
          coordinates_(coordinates),
          method_(method) {
        for (size_t i = 0; i < scale.size() && scale[i] > 0; ++i) {
            if (!only_repeats(i)) {
                repeats_ = {};
                break;
            }
            repeats_.push_back(static_cast<int64_t>(scale[i]));
        }
    }

    Shape infer(const Inputs& inputs) const override {
        Shape shape = inputs.shape();
        for (size_t i = 0; i + 2 < shape.size(); ++i) {
            int64_t& size = shape[2 + i];
            if (output_size_.empty()) {
                if (size != kUnknown) size = scaled_size(i, size);
                continue;
            }
            const bool batch_may_be_empty = shape[0] == 0 || shape[0] == kUnknown;
            require(size != 0 || batch_may_be_empty, "spatial dimension {} of x must not be empty",
                    i);
            const std::optional<int64_t> wanted = output_size_[i].evaluate(inputs);
            const int64_t least = size == 0 ? 0 : 1;
            require(wanted.value_or(1) >= least, "output_size[{}] ({}) must be at least {}", i,
                    wanted.value_or(1), least);
            size = wanted.value_or(kUnknown);
        }
        return shape;
    }

    Traits traits() const override {
        return {.moved_inputs = method_.interpolation == Interpolation::kNearest ? 1U : 0U,
                .repeats = &repeats_};
    }

    Shape order(const InputViews& inputs) const override {
        return channels_last(inputs.shape().size());
    }

    bool changes_nothing(const Inputs& inputs) const override {
        const auto is_whole = [](float scale) { return scale == std::floor(scale); };
        return inputs.shape() == inputs.result_shape() && std::ranges::all_of(scale_, is_whole);
    }

    void lower(StepBuilder& steps) const override {
        ResampleStep step;
        for (size_t i = 0; i + 2 < steps.shape().size(); ++i) {
            step.axes[i] = axis(i, steps.shape()[2 + i], steps.result_shape()[2 + i]);
        }
        steps.add_resampling(step, steps.view(), steps.result());
    }

private:
    bool only_repeats(size_t i) const {
        constexpr float kMostRepeats = 64;
        const bool picks_own_pixel = coordinates_ == Coordinates::kAsymmetric
                                         ? method_.rounding == Rounding::kFloor
                                         : method_.rounding <= Rounding::kRoundPreferCeil;
        return method_.interpolation == Interpolation::kNearest && picks_own_pixel &&
               coordinates_ != Coordinates::kAlignCorners && scale_[i] == std::floor(scale_[i]) &&
               scale_[i] <= kMostRepeats;
    }

    // Rounded as an f32 product is, so that 10 * 0.7F gives 7, while that loses no whole unit.
    int64_t scaled_size(size_t i, int64_t in) const {
        double size = static_cast<double>(in) * scale_[i];
        if (size < 0x1p24) size = static_cast<float>(size);
        require(size <= 0x1p56, "scale[{}] ({}) times {} must be at most 2^56", i, scale_[i], in);
        return static_cast<int64_t>(size);
    }

    ResampleAxis axis(size_t i, int64_t in, int64_t out) const {
        ResampleAxis made = method_;
        made.in = in;
        made.out = out;
        made.numerator = output_size_.empty() ? 1 : static_cast<double>(in);
        made.denominator = output_size_.empty() ? scale_[i] : static_cast<double>(out);
        made.has_f32_positions &= std::max(in, out) <= kMostF32Pixels;
        if (made.has_f32_positions) {  // they are divided by a rounded scale
            made.denominator = static_cast<float>(made.denominator / made.numerator);
            made.numerator = 1;
        }
        if (coordinates_ == Coordinates::kAlignCorners) {
            made.numerator = static_cast<double>(in - 1);
            made.denominator = static_cast<double>(std::max<int64_t>(out - 1, 1));
        }
        const bool centres = coordinates_ == Coordinates::kHalfPixel ||
                             (coordinates_ == Coordinates::kPytorchHalfPixel && out > 1);
        made.shift = centres ? 0.5 : 0;
        return made;
    }

    std::array<float, 3> scale_;
    SizeList output_size_;
    Coordinates coordinates_;
    ResampleAxis method_;  // its interpolation, with what that needs
    Shape repeats_;
};

ResampleAxis read_method(const Fields& fields) {
    constexpr std::array kModes = {"nearest", "linear", "cubic"};
    constexpr std::array kRoundings = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
    const float coefficient = fields.real("cubic_coefficient", kDefaultCubicCoefficient);
    require(std::isfinite(coefficient), "cubic_coefficient ({}) must be finite", coefficient);
    return {.interpolation = static_cast<Interpolation>(fields.choice("mode", kModes)),
            .rounding = static_cast<Rounding>(fields.choice("rounding", kRoundings)),
            .cubic_coefficient = coefficient,
            .has_f32_positions = fields.flag("f32_positions")};
}

Results read_upsample(NodeReader& node) {
    constexpr std::array kCoordinates = {"half_pixel", "pytorch_half_pixel", "align_corners",
                                         "asymmetric"};
    const Fields& fields = node.fields;
    const int64_t rank = node.rank() - 2;
    if (rank < 1 || rank > 3) {
        fail(Status::kUnsupported,
             "x (of rank {}) must have a batch, channels and 1 to 3 spatial sizes", node.rank());
    }
    const ResampleAxis method = read_method(fields);
    if (method.interpolation != Interpolation::kNearest) node.require_float(0);
    node.require_float_or_int8();

    const bool has_scale = fields.find("scale") != nullptr;
    require(has_scale == !fields.find("output_size"), "one of scale and output_size must be given");
    const std::array<float, 3> scale = fields.reals("scale", rank);
    for (int64_t i = 0; i < rank && has_scale; ++i) {
        require(scale[i] > 0 && std::isfinite(scale[i]),
                "scale[{}] ({}) must be finite and above 0", i, scale[i]);
    }
    const SizeList output_size = has_scale ? SizeList{} : node.spatial_sizes("output_size");
    const auto coordinates = static_cast<Coordinates>(fields.choice("coordinates", kCoordinates));
    return node.add(make<Upsample>(scale, output_size, coordinates, method));
}

}  // namespace

OpTable operators::upsample() {
    return {{"upsample",
             {"scale", "output_size", "mode", "coordinates", "rounding", "cubic_coefficient",
              "f32_positions"},
             1,
             1,
             read_upsample,
             kChecksDtypes}};
}

}  // namespace convops::graph

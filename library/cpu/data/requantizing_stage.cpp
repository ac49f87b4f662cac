#include "cpu/data/requantizing_stage.hpp"

#include <cstring>

#include "core/catalog/sum_limits.hpp"
#include "cpu/data/copy_box.hpp"
#include "cpu/model/cost.hpp"
#include "generic/quantized_epilogue.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kMaxTileColumns = 4 * kMaxLanes;

bool has_bias_of(const Problem& problem, DType dtype) {
    return problem.bias.present() && problem.bias.dtype == dtype;
}

bool is_clamp(Activation activation) { return activation <= Activation::kClamp; }

bool makes_codes_in_registers(const Problem& problem) {
    return is_int8(problem.result().dtype) &&
           (!problem.addend.present() || is_int8(problem.addend.dtype));
}

int32_t signed_zero_point(const Problem& problem, const Buffers& buffers, int64_t channel) {
    return generic::zero_point(problem.weights_zero_point, buffers.weights_zero_point, channel) -
           (problem.w.dtype == DType::kU8 ? 128 : 0);
}

bool has_weights_zero_point(const Problem& problem, const Buffers& buffers) {
    if (!needs_window_sums(problem)) return false;
    for (int64_t c = 0; c < std::max<int64_t>(problem.weights_zero_point.channels(), 1); ++c) {
        if (signed_zero_point(problem, buffers, c) != 0) return true;
    }
    return false;
}

// Rounding and a positive scale keep the order of values, so a clamp can be done on the codes.
Requantization make_requantization(const Problem& problem, const Buffers& buffers,
                                   bool has_window_sums) {
    const auto scalar = [](const void* data) {
        return data ? *static_cast<const float*>(data) : 1;
    };
    const Epilogue epilogue = problem.epilogue;
    const DType dtype = problem.result().dtype;
    const float scale = scalar(problem.output_scale.present() ? buffers.output_scale : nullptr);
    const int32_t zero_point =
        generic::zero_point(problem.output_zero_point, buffers.output_zero_point);
    const bool clamps_codes = is_int8(dtype) && scale > 0 && std::isfinite(scale);
    float low = -INFINITY;
    float high = INFINITY;
    if (clamps_codes && epilogue.activation == Activation::kRelu) low = 0;
    if (clamps_codes && epilogue.activation == Activation::kClamp) {
        low = rounded_product(epilogue.clamp_min, scale);
        high = rounded_product(epilogue.clamp_max, scale);
    }
    StorePath path = StorePath::kScale;
    if (scale != 1 || problem.addend.present() || has_bias_of(problem, DType::kF32)) {
        path = StorePath::kTerms;
    }
    if (!clamps_codes || !is_clamp(epilogue.activation)) path = StorePath::kActivated;
    if (has_window_sums || !makes_codes_in_registers(problem)) path = StorePath::kGeneral;

    constexpr uint32_t kEachByte = 0x01010101;
    constexpr int32_t kEachShort = 0x00010001;
    const int32_t lowest = quantize(low, dtype, zero_point) - lowest_code(dtype);
    return {.path = path,
            .dtype = dtype,
            .addend_dtype = problem.addend.dtype,
            .epilogue = &problem.epilogue,
            .addend_scale = scalar(problem.addend.present() ? buffers.addend_scale : nullptr),
            .addend_zero_point =
                generic::zero_point(problem.addend_zero_point, buffers.addend_zero_point),
            .output_scale = scale,
            .highest = static_cast<float>(quantize(high, dtype, zero_point) - zero_point),
            .zero_points = (zero_point - lowest_code(dtype)) * kEachShort,
            .lowest_codes = static_cast<int32_t>(lowest * kEachByte),
            .flips = static_cast<int32_t>(dtype == DType::kS8 ? kSignBit * kEachByte : 0)};
}

// Whether one of these could carry a sum past 32 bits.
bool is_any_large(const Problem& problem, std::span<const int32_t> biases) {
    if (!has_bias_of(problem, DType::kS32) || problem.result().dtype == DType::kS32) return false;
    uint32_t bits = 0;  // their union is at least the largest magnitude, less one
    for (const int32_t bias : biases) bits |= bias < 0 ? ~bias : bias;
    return bits + terms_per_sum(problem) * largest_term(problem) > INT32_MAX;
}

template <class T>
void gather(const Tensor& tensor, const void* data, Range channels, T* to) {
    const int64_t stride = tensor.strides[kC];
    const T* from = static_cast<const T*>(data) + channels.begin * stride;
    if (stride == 1) {
        std::memcpy(to, from, channels.size() * sizeof(T));
        return;
    }
    if (stride == 0) {
        std::fill_n(to, channels.size(), *from);
        return;
    }
    for (int64_t i = 0; i < channels.size(); ++i) to[i] = from[i * stride];
}

}  // namespace

RequantizingStage::RequantizingStage(const Isa& isa, const Problem& problem)
    : isa_(isa),
      problem_(problem),
      in_place_(is_contiguous(problem.result(), kC) && !needs_window_sums(problem) &&
                (!problem.addend.present() || problem.addend.strides == problem.result().strides)) {
}

double requantizing_cycles(const Problem& problem) {
    constexpr double kScaleCycles = 1.5;
    constexpr double kAddendCycles = 1.5;
    constexpr double kInMemoryCycles = 4;
    const bool in_registers =
        makes_codes_in_registers(problem) && is_clamp(problem.epilogue.activation);
    return kScaleCycles + (problem.addend.present() ? kAddendCycles : 0) +
           (in_registers ? 0 : kInMemoryCycles);
}

double RequantizingStage::cycles() const {
    if (in_place_) return 0;
    const double addend_bytes = problem_.addend.present() ? bytes_of(problem_.addend) : 0;
    return (bytes_of(problem_.result()) + addend_bytes) * kTransposeCodeCycles;
}

void RequantizingStage::reserve(Scratch& scratch, const Coord& largest) {
    const int64_t elements = pixel_count(largest) * largest[kC];
    const int64_t channels = largest[kC] + kMaxTileColumns;
    if (!in_place_) {
        results_ = scratch.reserve<std::byte>(elements * size_of(problem_.result().dtype));
    }
    if (!in_place_ && problem_.addend.present()) {
        addends_ = scratch.reserve<std::byte>(elements * size_of(problem_.addend.dtype));
    }
    if (needs_window_sums(problem_)) {
        window_sums_ = scratch.reserve<int32_t>(elements + kMaxLanes);
        weights_zero_points_ = scratch.reserve<int32_t>(channels);
        window_initial_ = scratch.reserve<int32_t>(channels);
    }
    integer_bias_ = scratch.reserve<int32_t>(channels);
    initial_ = scratch.reserve<int32_t>(channels);
    scale_ = scratch.reserve<float>(channels);
    if (has_bias_of(problem_, DType::kF32)) float_bias_ = scratch.reserve<float>(channels);
}

RequantizingStage::Writer::Writer(const RequantizingStage& stage, const Buffers& buffers,
                                  std::byte* scratch)
    : stage_(stage),
      buffers_(buffers),
      scratch_(scratch),
      has_window_sums_(has_weights_zero_point(stage.problem_, buffers)),
      target_(View::of(stage.problem_.result(), buffers.result(stage.problem_))),
      addend_(View::of(stage.problem_.addend, buffers.addend)) {
    requantization_ = make_requantization(stage.problem_, buffers, has_window_sums_);
    usual_path_ = requantization_.path;
}

void RequantizingStage::Writer::open(const Box& box) {
    const Problem& problem = stage_.problem_;
    const bool has_channels = box[kC] == box_[kC];
    box_ = box;
    if (!has_channels && !problem.is_max_pool()) load_channels();
    if (stage_.in_place_) return;
    target_ = View::interleaved(stage_.results_.in(scratch_), box, box[kC].size(), target_.dtype);
    if (!problem.addend.present()) return;
    addend_ = View::interleaved(stage_.addends_.in(scratch_), box, box[kC].size(), addend_.dtype);
    copy_box(View::of(problem.addend, buffers_.addend), addend_, box);
}

void RequantizingStage::Writer::close() const {
    if (stage_.in_place_) return;
    const Problem& problem = stage_.problem_;
    copy_box(target_, View::of(problem.result(), buffers_.result(problem)), box_);
}

// Lanes past the last channel get zeros: a stray subnormal would slow the whole vector down.
void RequantizingStage::Writer::load_channels() {
    const Problem& problem = stage_.problem_;
    const Range channels = box_[kC];
    const auto load = [&]<class T>(bool is_given, const Tensor& tensor, const void* data, T* to) {
        const int64_t given = is_given ? channels.size() : 0;
        if (is_given) gather(tensor, data, channels, to);
        std::memset(to + given, 0, (channels.size() + kMaxTileColumns - given) * sizeof(T));
    };
    load(has_bias_of(problem, DType::kS32), problem.bias, buffers_.bias,
         stage_.integer_bias_.in(scratch_));
    has_large_bias_ = is_any_large(
        problem, {stage_.integer_bias_.in(scratch_), static_cast<size_t>(channels.size())});
    requantization_.path = has_large_bias_ ? StorePath::kGeneral : usual_path_;
    load(problem.scale.present(), problem.scale, buffers_.scale, stage_.scale_.in(scratch_));
    if (has_bias_of(problem, DType::kF32)) {
        load(true, problem.bias, buffers_.bias, stage_.float_bias_.in(scratch_));
    }
    for (int64_t c = channels.begin; c < channels.end && has_window_sums_; ++c) {
        stage_.weights_zero_points_.in(scratch_)[c - channels.begin] =
            signed_zero_point(problem, buffers_, c);
    }
}

Int8StoreArgs RequantizingStage::Writer::store(const Coord& at) const {
    const Problem& problem = stage_.problem_;
    const int64_t column = at[kC] - box_[kC].begin;
    Int8StoreArgs store{
        .requantization = &requantization_,
        .c = target_.address(at),
        .initial = (has_zero_point_ ? stage_.initial_ : stage_.integer_bias_).in(scratch_) + column,
        .scale = stage_.scale_.in(scratch_) + column,
        .divisor = 1};
    if (problem.addend.present()) store.addend = addend_.address(at);
    if (has_bias_of(problem, DType::kF32)) store.bias = stage_.float_bias_.in(scratch_) + column;
    if (has_large_bias_) store.large_bias = stage_.integer_bias_.in(scratch_) + column;
    if (has_window_sums_) {
        store.window_sums = stage_.window_sums_.in(scratch_) + target_.offset(at);
        store.weights_zero_points = stage_.weights_zero_points_.in(scratch_) + column;
    }
    return store;
}

void RequantizingStage::Writer::start_sums(const Kernel<IgemmArgs>& kernel, const IgemmArgs& args,
                                           int64_t channel, const PartialSum& partial_sum) {
    const int64_t column = channel - box_[kC].begin;
    InitialSumsArgs sums{.bias = stage_.integer_bias_.in(scratch_) + column,
                         .zero_point = partial_sum.zero_point,
                         .weight_sums = static_cast<const std::byte*>(args.b),
                         .rows = partial_sum.sum_rows.data(),
                         .row_count = std::ssize(partial_sum.sum_rows),
                         .columns = args.columns,
                         .panel_columns = args.panel_columns,
                         .b_panel_bytes = args.b_panel_step * size_of(kernel.types.b),
                         .initial = stage_.initial_.in(scratch_) + column};
    has_zero_point_ = partial_sum.zero_point != 0;
    if (has_zero_point_) stage_.isa_.initial_sums(sums);
    if (!has_window_sums_) return;
    sums.initial = stage_.window_initial_.in(scratch_) + column;
    sums.bias = nullptr;
    sums.weight_sums = partial_sum.ones;
    sums.b_panel_bytes = 0;
    stage_.isa_.initial_sums(sums);
}

void RequantizingStage::Writer::finish_sums(const Kernel<IgemmArgs>& kernel, IgemmArgs& args,
                                            const Coord& at, const std::byte* ones) const {
    args.requantized = store(at);
    if (has_window_sums_) {
        static constexpr Requantization kSums{.path = StorePath::kGeneral, .dtype = DType::kS32};
        IgemmArgs window = args;
        window.b = ones;
        window.b_panel_step = 0;
        window.requantized = {
            .requantization = &kSums,
            .c = stage_.window_sums_.in(scratch_) + target_.offset(at),
            .initial = stage_.window_initial_.in(scratch_) + (at[kC] - box_[kC].begin)};
        kernel.run(window);
    }
    kernel.run(args);
}

}  // namespace convops::cpu

// Folds a factor for each channel into a layer's weights, within the range of their type. Where the
// products would overflow or become subnormal, a power of two goes into the epilogue's alpha: 2^-16
// times f16 weights near 0.04 leaves weights near 1, and an alpha near 2^-21.
#include <bit>

#include "graph/passes/layer_fusion.hpp"

namespace convops::graph {
namespace {

// Powers of two, as std::logb gives them.
struct Exponents {
    double least;
    double most;
};

// The last binade is left out, since rounding could carry its largest values to infinity.
Exponents normal_exponents(DType dtype) {
    return dtype == DType::kF16 ? Exponents{-14, 14} : Exponents{-126, 126};
}

// Of one channel's weights, apart from zeros. A float's bits are nearly its logarithm.
class Magnitudes {
public:
    void add(std::span<const float> weights) {
        constexpr uint32_t kMagnitudeBits = 0x7fffffff;
        for (const float weight : weights) {
            const uint32_t bits = std::bit_cast<uint32_t>(weight) & kMagnitudeBits;
            sum_ += bits;
            count_ += bits != 0 ? 1 : 0;
            largest_ = std::max(largest_, bits);
        }
    }

    bool are_all_zero() const { return count_ == 0; }
    double largest() const { return std::bit_cast<float>(largest_); }
    double geometric_mean() const {
        return std::bit_cast<float>(static_cast<uint32_t>(sum_ / count_));
    }

private:
    uint64_t sum_ = 0;
    uint64_t count_ = 0;
    uint32_t largest_ = 0;
};

// Calls visit(channel, weights) for each run of weights that belong to one channel of the result.
template <class Visit>
void for_each_run(const ProblemDesc& desc, const Shape& shape, std::span<float> weights,
                  Visit visit) {
    const int64_t taps = std::ssize(weights) / (shape[0] * shape[1]);
    // A transposed convolution's weights are (in, out / groups, taps).
    const bool transposed = desc.op == Op::kConvTranspose;
    const int64_t rows_per_group = shape[0] / std::max<int64_t>(desc.groups, 1);
    const int64_t run = transposed ? taps : shape[1] * taps;
    for (int64_t i = 0; i * run < std::ssize(weights); ++i) {
        const int64_t channel =
            transposed ? i / shape[1] / rows_per_group * shape[1] + i % shape[1] : i;
        visit(channel, weights.subspan(i * run, run));
    }
}

// The power of two that keeps the products and alpha in range, if there is one. A channel whose
// weights were subnormal already must only become no smaller.
std::optional<int> range_shift(std::span<const Magnitudes> channels, const Constant& factors,
                               DType dtype, float alpha) {
    const Exponents normal = normal_exponents(dtype);
    const Exponents of_alpha = normal_exponents(DType::kF32);
    Exponents shift{std::logb(alpha) - of_alpha.most, std::logb(alpha) - of_alpha.least};
    for (size_t c = 0; c < channels.size(); ++c) {
        if (channels[c].are_all_zero() || factors[c] == 0) continue;
        if (!std::isfinite(channels[c].largest())) return std::nullopt;
        const double typical = channels[c].geometric_mean();
        const double floor = std::min(std::logb(typical), normal.least);
        shift.least = std::max(shift.least, floor - std::logb(typical * factors[c]));
        shift.most =
            std::min(shift.most, normal.most - std::logb(channels[c].largest() * factors[c]));
    }
    if (shift.least > shift.most) return std::nullopt;
    if (shift.least <= 0 && shift.most >= 0) return 0;
    return static_cast<int>((shift.least + shift.most) / 2);
}

bool scale_integer_weights(Editor& editor, Node& layer, const Constant& factors) {
    Constant scales = *editor.network().values[layer.inputs[kLayerScale]].constant;
    for (size_t c = 0; c < scales.size(); ++c) {
        const bool is_zero = scales[c] == 0 || factors[c] == 0;
        scales[c] *= factors[c];
        if (!is_zero && !std::isnormal(scales[c])) return false;
    }
    editor.own_constant(layer, kLayerScale) = std::move(scales);
    return true;
}

}  // namespace

bool scale_weights(Editor& editor, Node& layer, const Constant& factors) {
    if (layer.operation->as_layer()->has_integer_weights()) {
        return scale_integer_weights(editor, layer, factors);
    }
    const Network& network = editor.network();
    ProblemDesc& desc = edit_layer(layer).desc;
    const Shape shape = network.shape(layer.inputs[kLayerWeights]);
    std::vector<Magnitudes> channels(factors.size());
    for_each_run(desc, shape, *network.values[layer.inputs[kLayerWeights]].constant,
                 [&](int64_t channel, std::span<float> run) { channels[channel].add(run); });
    const std::optional<int> shift =
        range_shift(channels, factors, network.dtype, desc.epilogue.alpha);
    if (!shift) return false;

    desc.epilogue.alpha = std::ldexp(desc.epilogue.alpha, -*shift);
    for_each_run(desc, shape, editor.own_constant(layer, kLayerWeights),
                 [&](int64_t channel, std::span<float> run) {
                     const double factor = std::ldexp(double{factors[channel]}, *shift);
                     for (float& weight : run) weight = static_cast<float>(weight * factor);
                 });
    return true;
}

}  // namespace convops::graph

#include "core/verify/test_data.hpp"

#include <limits>

namespace convops::core {
namespace {

// Near enough to a unit normal: the centred sum of three 21-bit uniforms. It uses every bit of an
// f32, so that a kernel which drops some is caught.
float bell(uint64_t bits) {
    constexpr uint64_t kMask = (1U << 21) - 1;
    const auto sum = static_cast<int32_t>((bits & kMask) + (bits >> 21 & kMask) + (bits >> 43));
    return static_cast<float>(sum - (3 << 20)) * 0x1.fedcbap-21F;
}

float draw(Fill fill, uint64_t bits) {
    switch (fill) {
        case Fill::kNormal:
            return bell(bits);
        case Fill::kIntegers:
            return static_cast<float>(bits % 7) - 3;
        case Fill::kOnes:
            return 1;
        case Fill::kLarge:
            return bell(bits) * 16384;
        case Fill::kNan:
            return bits % 23 == 0 ? std::numeric_limits<float>::quiet_NaN() : bell(bits);
        case Fill::kNegInf:
            return -std::numeric_limits<float>::infinity();
        case Fill::kTies:
            return static_cast<float>(bits % 2);
        case Fill::kNegative:
            return -1 - std::abs(bell(bits));
    }
    return 0;
}

// Uses every bit of an f64 too. Whole numbers stay whole.
double with_low_bits(float value, uint64_t bits) {
    if (value == std::floor(value)) return value;
    return value * (1 + static_cast<double>(mix_bits(bits) >> 11) * 0x1p-76);
}

// Of fp8. They are so small that few results saturate.
void fill_scales(const Tensor& tensor, float* scales, uint64_t seed) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
        scales[i] = (1 + std::abs(bell(mix_bits(seed + i)))) / 4;
    }
}

void fill_values(const Tensor& tensor, void* data, Fill fill, uint64_t seed) {
    for_each_run(tensor, [&](int64_t offset, int64_t count) {
        for (int64_t i = offset; i < offset + count; ++i) {
            const uint64_t bits = mix_bits(seed + i);
            const float value = draw(fill, bits);
            store_element(data, tensor.dtype, i,
                          tensor.dtype == DType::kF64 ? with_low_bits(value, bits) : value);
        }
    });
}

// Each index names some tap of its window, as those of a forward pass do.
void fill_indices(const Problem& problem, int64_t* indices, uint64_t seed) {
    for (int64_t i = 0; i < problem.indices.size(); ++i) {
        const Coord at = problem.indices.coord(i);
        int64_t index = 0;
        for (int a = 0; a < 3 && index >= 0; ++a) {
            const Window window = problem.axes[a].window(at[2 + a]);
            const auto bits = static_cast<int64_t>(mix_bits(seed + 3 * i + a) >> 1);
            index = window.count == 0 ? -1
                                      : index * problem.axes[a].in + window.first +
                                            bits % window.count * window.step;
        }
        indices[problem.indices.offset(at)] = index;
    }
}

// Most lie near their own place in the plane. Some of the first of a plane lie anywhere, so that
// they repeat, or outside it.
void fill_unpooling_indices(const Problem& problem, int64_t* indices, uint64_t seed) {
    constexpr int64_t kOddPositions = 512;
    const int64_t size = problem.x.plane_size();
    const int64_t share = ceil_div(size, problem.y.plane_size());
    for (int64_t i = 0; i < problem.indices.size(); ++i) {
        const int64_t position = i % problem.y.plane_size();
        const auto bits = static_cast<int64_t>(mix_bits(seed + i) >> 1);
        const int64_t any = bits / 64 % size;
        const std::array<int64_t, 8> odd = {-1, size, any + (int64_t{1} << 32), INT64_MIN, any, any,
                                            0,  any};
        const bool is_odd = position < kOddPositions && bits % 64 < std::ssize(odd);
        indices[problem.indices.offset(problem.indices.coord(i))] =
            is_odd ? odd[bits % 64] : position * share + any % share;
    }
}

// Sets each element to change(its value, random bits).
template <class Change>
void change_values(const Tensor& tensor, void* data, uint64_t seed, Change change) {
    for_each_run(tensor, [&](int64_t offset, int64_t count) {
        for (int64_t i = offset; i < offset + count; ++i) {
            const auto value = load_element<double>(data, tensor.dtype, i);
            store_element(data, tensor.dtype, i, change(value, mix_bits(seed + i)));
        }
    });
}

// A few are whole, tiny, huge or infinite.
void add_odd_offsets(const Tensor& offsets, void* data, Fill fill, uint64_t seed) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const double tiny = fill == Fill::kNormal ? -0x1p-14 : 0;
    const std::array<double, 8> odd = {
        0, -1, tiny, 0x1p32, -0x1p100, kInfinity, -kInfinity, fill == Fill::kNan ? NAN : 1};
    change_values(offsets, data, ~seed, [&](double value, uint64_t bits) {
        return bits % 256 < odd.size() ? odd[bits % 256] : value;
    });
}

// Keeps every power real and well within f32, and a sum from cancelling under a root.
void keep_powers_in_range(const Problem& problem, const Tensor& x, void* data) {
    constexpr double kLargestPlainPower = 4;
    const double power = problem.power;
    const bool takes_any =
        power >= 1 && (problem.is_norm || power == 1 || std::fmod(power, 2) == 0);
    const double flattening = std::min(kLargestPlainPower / std::abs(power), 1.0);
    change_values(x, data, 0, [&](double value, uint64_t) {
        if (!takes_any) value = std::abs(value) + 0.25;
        return std::copysign(std::pow(std::abs(value), flattening), value);
    });
}

}  // namespace

void fill_operands(const Problem& problem, const Buffers& host, Fill fill, uint64_t seed) {
    if (problem.is_quantized()) return fill_quantized_operands(problem, host, fill, seed);
    for (const Slot& slot : kSlots) {
        seed = mix_bits(seed);
        const Tensor& tensor = problem.*slot.tensor;
        if (!tensor.present() || slot.is_written(problem)) continue;
        if (tensor.dtype == DType::kI64) {
            const auto fill_with = problem.is_max_unpool() ? fill_unpooling_indices : fill_indices;
            fill_with(problem, static_cast<int64_t*>(host.*slot.buffer), seed);
            continue;
        }
        if (&tensor == &problem.scale || &tensor == &problem.output_scale ||
            &tensor == &problem.addend_scale) {
            fill_scales(tensor, static_cast<float*>(host.*slot.buffer), seed);
            continue;
        }
        const bool is_input = &tensor == &problem.x || &tensor == &problem.forward_x;
        const bool shaped = fill == Fill::kOnes || fill == Fill::kIntegers ||
                            &tensor == &problem.source() || is_input;
        fill_values(tensor, host.*slot.buffer, shaped ? fill : Fill::kNormal, seed);
        if (&tensor == &problem.offsets) add_odd_offsets(tensor, host.offsets, fill, seed);
        if (is_input && problem.is_lp_pool()) {
            keep_powers_in_range(problem, tensor, host.*slot.buffer);
        }
    }
}

}  // namespace convops::core

#include "graph/passes/weight_parts.hpp"

#include <utility>

namespace convops::graph {
namespace {

// For each tap of the merged kernel, the taps of the plain one that it sums. Along one axis, where
// each pixel is repeated twice, (a, b, c) becomes (c, b + c, a + b, a).
std::vector<std::vector<int64_t>> summed_taps(const Shape& kernel, const Shape& repeats) {
    std::vector<std::vector<int64_t>> sums = {{0}};
    for (size_t i = 0; i < kernel.size(); ++i) {
        std::vector<std::vector<int64_t>> longer;
        for (const std::vector<int64_t>& outer_taps : sums) {
            for (int64_t first = kernel[i] - 1; first > -repeats[i]; --first) {
                const Range own = intersect({first, first + repeats[i]}, {0, kernel[i]});
                std::vector<int64_t>& taps = longer.emplace_back();
                for (const int64_t outer : outer_taps) {
                    for (int64_t tap = own.begin; tap < own.end; ++tap) {
                        taps.push_back(outer * kernel[i] + tap);
                    }
                }
            }
        }
        sums = std::move(longer);
    }
    return sums;
}

}  // namespace

bool is_pointwise(const ProblemDesc& desc, const Shape& weights) {
    return element_count(spatial(weights)) == 1 && desc.pad == Sizes{} &&
           desc.pad_end.value_or(desc.pad) == Sizes{};
}

Value weights_of_channels(const Value& weights, std::span<const Range> channels) {
    const int64_t taps = element_count(spatial(weights.shape));
    const auto part = std::make_shared<Constant>();
    for (int64_t out = 0; out < weights.shape[0]; ++out) {
        const float* row = weights.constant->data() + out * weights.shape[1] * taps;
        for (const Range range : channels) {
            part->insert(part->end(), row + range.begin * taps, row + range.end * taps);
        }
    }
    Shape shape = weights.shape;
    shape[1] = std::ssize(*part) / shape[0] / taps;
    return {.shape = shape, .constant = part};
}

bool can_merge_taps(const ProblemDesc& desc, const Value& weights, const Shape& repeats,
                    DType dtype) {
    if (repeats.empty() || desc.pad_with == Padding::kCircular) return false;
    double growth = 1;  // of the weights
    for (size_t i = 0; i < repeats.size(); ++i) {
        const int64_t kernel = weights.shape[2 + i];
        const auto [least, most] = std::minmax({desc.pad[i], desc.pad_end.value_or(desc.pad)[i]});
        // A reflection must stay within the repeats of the pixel at the edge.
        if (least < 0 || most >= kernel ||
            (desc.pad_with == Padding::kReflect && most >= repeats[i])) {
            return false;
        }
        growth *= static_cast<double>(kernel + repeats[i] - 1) / static_cast<double>(kernel);
    }
    constexpr double kMostGrowth = 12;  // a 3x3 kernel after 8 repeats grows 11 times
    const float largest_sum = dtype == DType::kF16 ? 0x1p15F : 0x1p127F;
    const float bound = largest_sum / static_cast<float>(element_count(repeats));
    return growth <= kMostGrowth && std::ranges::all_of(*weights.constant, [&](float weight) {
               return std::abs(weight) < bound;
           });
}

std::optional<Border> make_transposed(ProblemDesc& desc, const Shape& weights,
                                      const Shape& repeats) {
    const bool has_border = std::exchange(desc.pad_with, Padding::kZeros) != Padding::kZeros;
    Border border{Shape(weights.size()), Shape(weights.size()), Padding::kReplicate};
    desc.op = Op::kConvTranspose;
    desc.kernel = {};
    desc.pad_end = desc.pad_end.value_or(desc.pad);
    for (size_t i = 0; i < repeats.size(); ++i) {
        const auto turn_round = [&](int64_t& pad, int64_t& border_pixels) {
            border_pixels = has_border ? ceil_div(pad, repeats[i]) : 0;
            pad = weights[2 + i] - 1 - pad + border_pixels * repeats[i];
        };
        turn_round(desc.pad[i], border.pad[2 + i]);
        turn_round((*desc.pad_end)[i], border.pad_end[2 + i]);
        desc.stride[i] = repeats[i];
    }
    return has_border ? std::optional(border) : std::nullopt;
}

Value with_merged_taps(const Value& weights, const Shape& repeats) {
    const Shape kernel = spatial(weights.shape);
    const int64_t plain_taps = element_count(kernel);
    const std::vector<std::vector<int64_t>> sums = summed_taps(kernel, repeats);
    Shape shape = {weights.shape[1], weights.shape[0]};
    for (size_t i = 0; i < kernel.size(); ++i) shape.push_back(kernel[i] + repeats[i] - 1);
    const auto merged = std::make_shared<Constant>(element_count(shape));
    float* written = merged->data();
    for (int64_t in = 0; in < shape[0]; ++in) {
        for (int64_t out = 0; out < shape[1]; ++out) {
            const float* plain = weights.constant->data() + (out * shape[0] + in) * plain_taps;
            for (const std::vector<int64_t>& taps : sums) {
                double sum = 0;
                for (const int64_t tap : taps) sum += plain[tap];
                *written++ = static_cast<float>(sum);
            }
        }
    }
    return {.shape = shape, .constant = merged};
}

}  // namespace convops::graph

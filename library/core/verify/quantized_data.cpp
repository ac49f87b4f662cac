// Reproducible operands for quantized problems.
#include "core/verify/test_data.hpp"

namespace convops::core {
namespace {

constexpr float kCodeSpread = 80;     // about the deviation of a random code from a zero point
constexpr float kValueSpread = 2;     // of the values, where every activation bends
constexpr float kCodesPerValue = 24;  // so that a few results saturate
constexpr int32_t kTieReach = 2;      // from a zero point to the codes of Fill::kTies

class QuantizedFill {
public:
    QuantizedFill(const Problem& problem, const Buffers& host, Fill fill, uint64_t seed)
        : p_(problem), host_(host), fill_(fill), seed_(mix_bits(seed) ^ problem.x.size()) {}

    void write() {
        const DType input = p_.dtype();
        const bool is_uniform = fill_ == Fill::kOnes || fill_ == Fill::kNegative;
        int32_t zx = next() % 4 == 0 || is_uniform ? lowest_code(input) : any_code(input, next());
        if (fill_ == Fill::kTies) zx = near(middle(input), 100, next());
        integers(kSlotInputZeroPoint, [&](uint64_t) { return zx; });
        integers(p_.writes_x() ? kSlotY : kSlotX,
                 [&](uint64_t bits) { return code(input, highest_code(input), zx, bits); });

        const DType weights = p_.w.dtype;
        const int32_t zw = p_.weights_zero_point.present() ? middle(weights) : 0;
        const int32_t extreme = fill_ == Fill::kOnes ? highest_code(weights) : lowest_code(weights);
        integers(kSlotW, [&](uint64_t bits) { return code(weights, extreme, zw, bits); });
        integers(kSlotWeightsZeroPoint, [&](uint64_t bits) {
            if (fill_ == Fill::kLarge) return code(weights, extreme, zw, bits);
            return near(zw, fill_ == Fill::kTies ? 1 : 9, bits);
        });
        write_epilogue(is_uniform);
    }

private:
    void write_epilogue(bool is_uniform) {
        const bool ties = fill_ == Fill::kTies;
        const int64_t group_channels = p_.source().channels() / p_.groups;
        const auto terms = static_cast<float>(p_.taps() * group_channels);
        float sum_spread = kCodeSpread;
        if (p_.is_conv()) sum_spread *= kCodeSpread * (is_uniform ? 4 * terms : std::sqrt(terms));
        // Runtimes often fold the output's scale into the others, which kernels may notice.
        const float output_scale = next() % 2 == 0 || ties ? 1 : kCodesPerValue;
        const float spread = kValueSpread * kCodesPerValue / output_scale;
        const auto about = [](float value, uint64_t bits) { return value * (1 + unit(bits) / 2); };

        floats(kSlotScale, [&](uint64_t bits) {
            if (ties) return p_.is_conv() ? 0.5F : 1;
            return about(spread / sum_spread, bits);
        });
        if (p_.bias.dtype == DType::kS32 && fill_ == Fill::kLarge) {
            integers(kSlotBias,
                     [](uint64_t bits) { return bits % 2 == 0 ? INT32_MIN : INT32_MAX; });
        } else if (p_.bias.dtype == DType::kS32) {
            const auto reach = static_cast<int32_t>(ties ? 9 : std::min(sum_spread, 1e9F));
            integers(kSlotBias, [&](uint64_t bits) { return near(0, reach, bits); });
        } else {
            floats(kSlotBias, [&](uint64_t bits) { return ties ? 0.5F : spread * unit(bits); });
        }
        floats(kSlotOutputScale, [&](uint64_t) { return output_scale; });
        integers(kSlotOutputZeroPoint, [&](uint64_t bits) {
            const DType output = p_.result().dtype;
            return bits % 4 == 0 ? lowest_code(output) : near(middle(output), 100, bits / 4);
        });

        const DType addend = p_.addend.dtype;
        floats(kSlotAddend, [&](uint64_t bits) {
            return is_float(addend) ? kCodeSpread * unit(bits)
                                    : static_cast<float>(any_code(addend, bits));
        });
        integers(kSlotAddendZeroPoint, [&](uint64_t bits) { return any_code(addend, bits); });
        floats(kSlotAddendScale, [&](uint64_t bits) {
            return ties ? 0.5F : about(spread / (2 * kCodeSpread), bits);
        });
    }

    static int32_t middle(DType dtype) { return lowest_code(dtype) + 128; }

    static int32_t any_code(DType dtype, uint64_t bits) {
        return lowest_code(dtype) + static_cast<int32_t>(bits >> 56);
    }

    static int32_t near(int32_t centre, int32_t reach, uint64_t bits) {
        return centre - reach + static_cast<int32_t>(bits % (2 * reach + 1));
    }

    // Between -1 and 1.
    static float unit(uint64_t bits) { return static_cast<float>(bits >> 40) * 0x1p-23F - 1; }

    int32_t code(DType dtype, int32_t extreme, int32_t zero_point, uint64_t bits) const {
        if (fill_ == Fill::kOnes || fill_ == Fill::kNegative) return extreme;
        if (fill_ == Fill::kLarge) return bits % 2 == 0 ? lowest_code(dtype) : highest_code(dtype);
        if (fill_ != Fill::kTies) return any_code(dtype, bits);
        return std::max(near(zero_point, kTieReach, bits), lowest_code(dtype));
    }

    uint64_t next() { return seed_ = mix_bits(seed_); }

    template <class Store, class Draw>
    void for_each_element(SlotIndex slot, Store store, Draw draw) {
        const Tensor& tensor = p_.*kSlots[slot].tensor;
        void* data = host_.*kSlots[slot].buffer;
        const uint64_t seed = next();
        for_each_run(tensor, [&](int64_t offset, int64_t count) {
            for (int64_t i = offset; i < offset + count; ++i) {
                store(data, tensor.dtype, i, draw(mix_bits(seed + i)));
            }
        });
    }

    template <class Draw>
    void integers(SlotIndex slot, Draw draw) {
        for_each_element(slot, store_integer, draw);
    }

    template <class Draw>
    void floats(SlotIndex slot, Draw draw) {
        for_each_element(slot, store_element<float>, draw);
    }

    const Problem& p_;
    const Buffers& host_;
    Fill fill_;
    uint64_t seed_;
};

}  // namespace

void fill_quantized_operands(const Problem& problem, const Buffers& host, Fill fill,
                             uint64_t seed) {
    QuantizedFill(problem, host, fill, seed).write();
}

}  // namespace convops::core

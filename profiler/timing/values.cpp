#include "timing/values.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

namespace profiler {
namespace {

// The random data repeats after a prime number of f32 values, which no shape falls into step with.
constexpr int64_t kRandomBytes = int64_t{262139} * 4;

// Made from bits so that no conversion is needed.
std::vector<uint16_t> random_words(int32_t dtype, int64_t bytes, int64_t seed) {
    std::minstd_rand random(seed + 1);
    std::vector<uint16_t> words((bytes + 1) / 2);
    for (size_t i = 0; i < words.size(); ++i) {
        const auto bits = static_cast<uint16_t>(random() >> 8);
        if (dtype == CONVOPS_S8) {
            words[i] = (bits & 0x7f7f) | (bits & 0x4040) << 1;  // each sign bit repeats the next
        } else if (dtype == CONVOPS_S32) {
            words[i] = i % 2 == 0 ? bits & 0xfff : 0;
        } else if (dtype == CONVOPS_F8_E4M3) {
            words[i] = 0x2828 + (bits & 0x8f8f);
        } else if (dtype == CONVOPS_F8_E5M2) {
            words[i] = 0x3434 + (bits & 0x8787);
        } else if (dtype == CONVOPS_F64 && i % 2 == 1) {  // a repeat may start half way into one
            words[i] = 0x3fd0 + (bits & 0x801f);
        } else if (dtype == CONVOPS_F16) {
            words[i] = (bits & 0x8000) | (0x3400 + (bits & 0x7ff));
        } else if (dtype == CONVOPS_BF16 || (dtype == CONVOPS_F32 && i % 2 == 1)) {
            // The upper half of an f32 is a bf16.
            words[i] = (bits & 0x8000) | (0x3e80 + (bits & 0xff));
        } else {
            words[i] = bits;
        }
    }
    return words;
}

float from_f16(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const float finite = std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 1024),
                                    std::max(exponent, 1) - 25);
    const float special = fraction == 0 ? INFINITY : NAN;
    return std::copysign(exponent == 31 ? special : finite, (bits & 0x8000) != 0 ? -1.0F : 1.0F);
}

template <class Integer>
void download_integers(const convops::Context& context, const void* data, int64_t bytes,
                       std::vector<float>& values) {
    std::vector<Integer> integers(bytes / sizeof(Integer));
    context.copy(integers.data(), data, bytes);
    for (const Integer integer : integers) values.push_back(static_cast<float>(integer));
}

}  // namespace

void fill_randomly(const convops::Context& context, const convops::Memory& memory, int32_t dtype,
                   int64_t bytes, int64_t seed) {
    const int64_t start_bytes = std::min(bytes, kRandomBytes);
    context.copy(memory.data(), random_words(dtype, start_bytes, seed).data(), start_bytes);
    repeat_start(context, memory, start_bytes, bytes);
}

// By doubling, so that the data is made on the device.
void repeat_start(const convops::Context& context, const convops::Memory& memory,
                  int64_t start_bytes, int64_t bytes) {
    auto* start = static_cast<char*>(memory.data());
    for (int64_t done = start_bytes; done < bytes; done *= 2) {
        context.copy(start + done, start, std::min(done, bytes - done));
    }
}

void download_floats(const convops::Context& context, const void* data, int32_t dtype,
                     int64_t bytes, std::vector<float>& values) {
    if (dtype == CONVOPS_U8) return download_integers<uint8_t>(context, data, bytes, values);
    if (dtype == CONVOPS_S8) return download_integers<int8_t>(context, data, bytes, values);
    if (dtype == CONVOPS_S32) return download_integers<int32_t>(context, data, bytes, values);
    std::vector<uint16_t> words(bytes / 2);
    context.copy(words.data(), data, bytes);
    for (size_t i = 0; i < words.size(); ++i) {
        uint32_t bits = dtype == CONVOPS_F32 ? words[i++] : 0;
        bits |= uint32_t{words[i]} << 16;
        values.push_back(dtype == CONVOPS_F16 ? from_f16(words[i]) : std::bit_cast<float>(bits));
    }
}

double relative_difference(const std::vector<float>& expected, const std::vector<float>& found,
                           double least_scale, double ignored_share) {
    std::vector<double> gaps = {0};
    double scale = least_scale;
    for (size_t i = 0; i < expected.size(); ++i) {
        const bool alike =
            expected[i] == found[i] || (std::isnan(expected[i]) && std::isnan(found[i]));
        const double gap = std::abs(expected[i] - found[i]);
        gaps.push_back(alike ? 0 : std::fmin(gap, INFINITY));
        if (std::isfinite(expected[i])) scale = std::max<double>(scale, std::abs(expected[i]));
    }
    const auto worst =
        gaps.end() - 1 - std::lround(ignored_share * static_cast<double>(expected.size()));
    std::ranges::nth_element(gaps, worst);
    return *worst / scale;
}

}  // namespace profiler

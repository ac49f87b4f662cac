// Each instruction set's staging: every 8-bit and 16-bit float, every rounding boundary, and ragged
// edges.
#include <numeric>

#include "core/problem/names.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/families/catalog.hpp"
#include "testing.hpp"
#include "walk.hpp"

CONVOPS_DECLARE_ISA(baseline)
CONVOPS_DECLARE_ISA(avx2)
CONVOPS_DECLARE_ISA(avx512)
CONVOPS_DECLARE_ISA(neon)
CONVOPS_DECLARE_BF16_EXTENSION(neonbf16)

namespace convops::test {
namespace {

std::vector<const cpu::Isa*> runnable_isas() {
    std::vector<const cpu::Isa*> isas = {&cpu::baseline::kIsa};
#ifdef CONVOPS_HAS_AVX2
    isas.push_back(&cpu::avx2::kIsa);
#endif
#ifdef CONVOPS_HAS_AVX512
    isas.push_back(&cpu::avx512::kIsa);
#endif
#ifdef CONVOPS_HAS_NEON
    isas.push_back(&cpu::neon::kIsa);
    isas.push_back(&cpu::neonbf16::kIsa);
#endif
    std::erase_if(isas, [](const cpu::Isa* isa) { return !cpu_context().device->runs(isa->name); });
    return isas;
}

// A 16-bit format, decoded by its definition.
struct Format {
    DType dtype;
    int fraction_bits;

    int infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }

    // Treats infinity as the power of two that it stands in place of.
    double magnitude(int bits) const {
        const int exponent = (bits & 0x7fff) >> fraction_bits;
        const int fraction = bits & ((1 << fraction_bits) - 1);
        const int bias = (1 << (14 - fraction_bits)) - 1;
        return std::ldexp(exponent == 0 ? fraction : fraction + (1 << fraction_bits),
                          std::max(exponent, 1) - bias - fraction_bits);
    }
};

constexpr std::array kFormats = {Format{DType::kF16, 10}, Format{DType::kBF16, 7}};

}  // namespace

TEST_CASE("every 16-bit value widens exactly", "[convert]") {
    std::vector<uint16_t> bits(65536);
    std::iota(bits.begin(), bits.end(), 0);
    for (const Format& format : kFormats) {
        for (const cpu::Isa* isa : runnable_isas()) {
            std::vector<float> wide(bits.size());
            isa->load({bits.data(), format.dtype, 0, 1}, {wide.data(), 0, 1, 65536});
            for (const int value : bits) {
                const int unsigned_bits = value & 0x7fff;
                double expected = format.magnitude(value);
                if (unsigned_bits == format.infinity()) expected = INFINITY;
                const auto is_right = [&](float got) {
                    if (unsigned_bits > format.infinity()) return std::isnan(got);
                    return std::abs(got) == expected && std::signbit(got) == (value >= 0x8000);
                };
                if (is_right(wide[value]) &&
                    is_right(load_element(bits.data(), format.dtype, value))) {
                    continue;
                }
                FAIL(isa->name << " widens " << name_of(format.dtype) << " " << value
                               << " wrongly");
            }
            SUCCEED();
        }
    }
}

TEST_CASE("f32 narrows to the nearest 16-bit value, and ties to even", "[convert]") {
    for (const Format& format : kFormats) {
        std::vector<float> wide;
        std::vector<uint16_t> expected;
        const auto expect = [&](float value, int bits) {
            wide.insert(wide.end(), {value, -value});
            expected.insert(expected.end(), {uint16_t(bits), uint16_t(bits | 0x8000)});
        };
        for (int bits = 0; bits < format.infinity(); ++bits) {
            const auto tie = float((format.magnitude(bits) + format.magnitude(bits + 1)) / 2);
            expect(float(format.magnitude(bits)), bits);
            expect(std::nextafter(tie, 0.0F), bits);
            expect(tie, bits + bits % 2);
            expect(std::nextafter(tie, INFINITY), bits + 1);
        }
        expect(INFINITY, format.infinity());
        // These NaNs would turn into infinity by truncation, and into zero by rounding.
        wide.insert(wide.end(),
                    {std::bit_cast<float>(0x7f800001), std::bit_cast<float>(0x7fffffff)});

        const auto check = [&](std::vector<uint16_t> narrow) {
            for (; narrow.size() > expected.size(); narrow.pop_back()) {
                CHECK((narrow.back() & 0x7fff) > format.infinity());
            }
            CHECK(std::ranges::mismatch(narrow, expected).in1 - narrow.begin() ==
                  std::ssize(narrow));
        };
        std::vector<uint16_t> narrow(wide.size());
        for (size_t i = 0; i < wide.size(); ++i) {
            store_element(narrow.data(), format.dtype, i, wide[i]);
        }
        check(narrow);
        for (const cpu::Isa* isa : runnable_isas()) {
            INFO(isa->name << " " << name_of(format.dtype));
            std::ranges::fill(narrow, 0);
            isa->store({wide.data(), 0, 1, std::ssize(wide)}, {narrow.data(), format.dtype, 0, 1});
            check(narrow);
        }
    }
}

namespace {

// An 8-bit float, decoded by OCP's definition.
double fp8_value(DType dtype, int bits) {
    const bool is_e4m3 = dtype == DType::kF8E4M3;
    const int fraction_bits = is_e4m3 ? 3 : 2;
    const int bias = is_e4m3 ? 7 : 15;
    const int exponent = (bits & 0x7f) >> fraction_bits;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    double magnitude = std::ldexp(exponent == 0 ? fraction : fraction + (1 << fraction_bits),
                                  std::max(exponent, 1) - bias - fraction_bits);
    if (is_e4m3 && (bits & 0x7f) == 0x7f) magnitude = NAN;
    if (!is_e4m3 && exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
    return bits >= 0x80 ? -magnitude : magnitude;
}

// By a search of the finite values. Of two that are as near, the even one wins.
uint8_t nearest_fp8(DType dtype, float value) {
    const int sign = std::signbit(value) ? 0x80 : 0;
    if (std::isnan(value)) return sign | 0x7f;
    int bits = 0;
    for (; std::isfinite(fp8_value(dtype, bits + 1)); ++bits) {
        const double tie = (fp8_value(dtype, bits) + fp8_value(dtype, bits + 1)) / 2;
        if (std::abs(value) < tie || (std::abs(value) == tie && bits % 2 == 0)) break;
    }
    return sign | bits;
}

std::vector<const cpu::Isa*> isas_of_fp8() {
    std::vector<const cpu::Isa*> isas = runnable_isas();
    std::erase_if(isas, [](const cpu::Isa* isa) { return isa->native_dtype != DType::kF32; });
    return isas;
}

}  // namespace

TEST_CASE("every fp8 value widens exactly", "[convert]") {
    const DType dtype = GENERATE(DType::kF8E4M3, DType::kF8E5M2);
    std::vector<uint8_t> bytes(256);
    std::iota(bytes.begin(), bytes.end(), 0);
    const auto check = [&](int bits, double got) {
        const double expected = fp8_value(dtype, bits);
        INFO(name_of(dtype) << " " << bits << " gives " << got);
        REQUIRE((std::isnan(expected) ? std::isnan(got) : got == expected));
        REQUIRE((std::isnan(expected) || std::signbit(got) == std::signbit(expected)));
    };
    for (const int bits : bytes) check(bits, load_element(bytes.data(), dtype, bits));
    for (const cpu::Isa* isa : isas_of_fp8()) {
        INFO(isa->name);
        std::vector<float> wide(bytes.size());
        isa->load({bytes.data(), dtype, 0, 1}, {wide.data(), 0, 1, 256});
        for (const int bits : bytes) check(bits, wide[bits]);
    }
    CHECK(fp8_value(DType::kF8E4M3, 0x7e) == 448);
    CHECK(fp8_value(DType::kF8E5M2, 0x7b) == 57344);
}

TEST_CASE("f32 narrows to the nearest finite fp8 value, and ties to even", "[convert]") {
    const DType dtype = GENERATE(DType::kF8E4M3, DType::kF8E5M2);
    // Every value and every tie of fp8 is a multiple of 2^19 in the bits of an f32. So these are
    // both ends of each stretch that must give one result, the NaNs and infinities too.
    std::vector<float> wide;
    std::vector<uint8_t> expected;
    for (uint32_t high = 0; high < 1 << 13; ++high) {
        for (const uint32_t low : {0, 1, (1 << 19) - 1}) {
            wide.push_back(std::bit_cast<float>(high << 19 | low));
            expected.push_back(nearest_fp8(dtype, wide.back()));
        }
    }
    std::vector<uint8_t> narrow(wide.size());
    const auto first_difference = [&] {
        return std::ranges::mismatch(narrow, expected).in1 - narrow.begin();
    };
    for (size_t i = 0; i < wide.size(); ++i) store_element(narrow.data(), dtype, i, wide[i]);
    CHECK(first_difference() == std::ssize(narrow));
    for (const cpu::Isa* isa : isas_of_fp8()) {
        INFO(isa->name << " " << name_of(dtype));
        std::ranges::fill(narrow, 1);
        isa->store({wide.data(), 0, 1, std::ssize(wide)}, {narrow.data(), dtype, 0, 1});
        CHECK(first_difference() == std::ssize(narrow));
    }
}

TEST_CASE("a few interleaved channels become planes, and back", "[convert]") {
    constexpr int64_t kPixels = 48;  // whole vectors, so the last of them ends the buffer
    const int64_t pitch = GENERATE(2, 3, 4, 5);
    const int64_t channels = GENERATE_COPY(range<int64_t>(1, pitch + 1));
    std::vector<float> pixels((kPixels - 1) * pitch + channels);
    std::iota(pixels.begin(), pixels.end(), 1.0F);
    for (const cpu::Isa* isa : runnable_isas()) {
        INFO(isa->name << ": " << channels << " channels of " << pitch);
        std::vector<float> planes(channels * kPixels);
        std::vector<float> again(pixels.size());
        const cpu::Block block{planes.data(), kPixels, channels, kPixels};
        isa->load({pixels.data(), DType::kF32, 1, pitch}, block);
        isa->store(block, {again.data(), DType::kF32, 1, pitch});
        for (int64_t i = 0; i < std::ssize(pixels); ++i) {
            const bool is_gap = i % pitch >= channels;
            REQUIRE(again[i] == (is_gap ? 0 : pixels[i]));
            if (!is_gap) REQUIRE(planes[i % pitch * kPixels + i / pitch] == pixels[i]);
        }
    }
}

TEST_CASE("a last panel keeps nothing stale beyond its channels", "[convert]") {
    constexpr int64_t kWidth = 32;
    const Coord dims{1, kWidth + 3, 1, 1, 6};
    const Layout layout = GENERATE(Layout::kChannelsFirst, Layout::kChannelsLast);
    const int64_t step = cpu::PanelBuffer::step_for(dims[4], kWidth);
    std::vector<float> ones(dims[1] * dims[4], 1);
    for (const cpu::Isa* isa : runnable_isas()) {
        INFO(isa->name);
        std::vector<float> panels(2 * step, NAN);
        cpu::stage_panels(*isa, {ones.data(), DType::kF32, dense_strides(dims, layout)},
                          {panels.data(), cpu::Box::whole(dims), kWidth, step});
        for (int64_t i = 0; i < dims[4] * kWidth; ++i) {
            REQUIRE(panels[step + i] == (kWidth + i % kWidth < dims[1] ? 1 : 0));
        }
    }
}

}  // namespace convops::test

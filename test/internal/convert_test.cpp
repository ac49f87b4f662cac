// Every 16-bit value, and every rounding boundary, through each instruction set's conversions.
#include <numeric>

#include "core/problem/names.hpp"
#include "cpu/families/catalog.hpp"
#include "testing.hpp"
#include "walk.hpp"

CONVOPS_DECLARE_ISA(baseline)
CONVOPS_DECLARE_ISA(avx2)
CONVOPS_DECLARE_ISA(avx512)
CONVOPS_DECLARE_ISA(neon)
CONVOPS_DECLARE_ISA(neonbf16)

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

}  // namespace convops::test

// The kernels of a graph's nodes on 8-bit codes. This file is compiled once for each instruction
// set, with no contraction of products and sums, so that all give the same bytes.
#include "cpu/kernels/data/convert.hpp"
#include "cpu/kernels/graph/args.hpp"
#include "cpu/kernels/graph/byte_table.hpp"

namespace convops::cpu::CONVOPS_ISA {
namespace {

using F32 = Codec<DType::kF32>;

constexpr uint32_t kEveryByte = 0x01010101;

// Adding it to a small float rounds that to a whole number, which the sum's low bits then hold.
constexpr float kRounder = 0x1.8p23F;
constexpr auto kRounderBits = __builtin_bit_cast(uint32_t, kRounder);

// Flipping the top bit of an s8 code adds 128 to it, and so makes it a u8 code.
struct Unsigned {
    CONVOPS_INLINE explicit Unsigned(const NodeMatrix& matrix)
        : flip(matrix.dtype == DType::kS8 ? kSignBit : 0),
          zero_point(matrix.quantization.zero_point + flip) {}

    // Each lane holds one byte. Returns the codes less their zero point.
    CONVOPS_INLINE Vec centre(Bits bytes) const {
        return as<Vec>(bytes ^ (kRounderBits | flip)) - (kRounder + static_cast<float>(zero_point));
    }

    uint32_t flip;
    uint32_t zero_point;
};

// NaN gives `low`.
CONVOPS_INLINE Bits clamp_and_round(Vec value, Vec low, Vec high) {
    const Vec raised = value > low ? value : low;
    return as<Bits>((raised < high ? raised : high) + kRounder);
}

// Calls body(column, count) for each vector of a row of bytes. The count is a constant but in the
// last.
template <class Body>
CONVOPS_INLINE void for_byte_vectors(int64_t columns, Body body) {
    int64_t c = 0;
    for (; c + kVectorBytes <= columns; c += kVectorBytes) body(c, kVectorBytes);
    if (c < columns) body(c, columns - c);
}

CONVOPS_INLINE uint8_t* row_of(const Matrix& matrix, int64_t row) {
    return static_cast<uint8_t*>(matrix.data) + row * matrix.row_stride;
}

void look_up(const LookupArgs& given) {
    const LookupArgs args = given;  // a copy, which the stores cannot alias
    const ByteTable table(args.table);
    for (int64_t r = 0; r < args.rows; ++r) {
        const uint8_t* x = row_of(args.x, r);
        uint8_t* result = row_of(args.result, r);
        for_byte_vectors(args.columns, [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            store_bytes(table.look_up(load_bytes(x + c, count)), result + c, count);
        });
    }
}

// A lane holds four codes. They take turns, by shifts, so that no byte changes its lane.
template <bool kMultiplies>
void combine_as(const CombineArgs& given) {
    const CombineArgs args = given;
    const Unsigned a_codes(args.a);
    const Unsigned b_codes(args.b);
    const Unsigned result_codes(args.result);
    const Vec low = splat(args.low);
    const Vec high = splat(args.high);
    // Each turn adds kRounderBits and a number that the zero point brings between 0 and 255.
    const uint32_t correction = (result_codes.zero_point - kRounderBits) * kEveryByte;
    for (int64_t r = 0; r < args.rows; ++r) {
        const uint8_t* a_row = row_of(args.a, r);
        const uint8_t* b_row = row_of(args.b, r);
        uint8_t* result = row_of(args.result, r);
        for_byte_vectors(args.columns, [&](int64_t c, int64_t count) CONVOPS_ALWAYS {
            const auto a_bytes = as<Bits>(load_bytes(a_row + c, count));
            const auto b_bytes = as<Bits>(load_bytes(b_row + c, count));
            Bits bytes = Bits{} + correction;
            CONVOPS_UNROLL
            for (int shift = 0; shift < 32; shift += 8) {
                const Vec a = a_codes.centre(a_bytes >> shift & 0xff);
                const Vec b = b_codes.centre(b_bytes >> shift & 0xff);
                const Vec value =
                    kMultiplies ? a * b * args.a_factor : a * args.a_factor + b * args.b_factor;
                bytes += clamp_and_round(value, low, high) << shift;
            }
            store_bytes(as<Bytes>(bytes ^ (result_codes.flip * kEveryByte)), result + c, count);
        });
    }
}

void combine(const CombineArgs& args) {
    if (args.multiplies) return combine_as<true>(args);
    combine_as<false>(args);
}

// The bits of a float's lane hold one byte, as they are copied to or from a block.
struct ByteCodec {
    using Element = uint8_t;

    CONVOPS_INLINE static Vec read(const uint8_t* from, int64_t count) {
        return as<Vec>(widen_some_codes(from, false, count));
    }

    CONVOPS_INLINE static void write(Vec lanes, uint8_t* to, int64_t count) {
        const auto bytes = as<Ints>(lanes);
        store_bytes(pack_codes(bytes, bytes, bytes, bytes, Ints{}), to, count);
    }
};

template <class Apply>
CONVOPS_INLINE void map_in_place(const Block& given, Apply apply) {
    const Block block = given;
    for (int64_t r = 0; r < block.rows; ++r) {
        float* row = block.data + r * block.pitch;
        int64_t c = 0;
        for (; c + kLanes <= block.columns; c += kLanes) store(apply(load(row + c)), row + c);
        if (const int64_t rest = block.columns - c; rest > 0) {
            F32::write(apply(F32::read(row + c, rest)), row + c, rest);
        }
    }
}

void dequantize(const NodeMatrix& from, const Block& to) {
    const float scale = from.quantization.scale;
    if (from.dtype == DType::kS32) {  // it has no zero point, as only 8-bit storage does
        kIsa.load({from.data, DType::kF32, from.row_stride, from.column_stride}, to);
        return map_in_place(to,
                            [](Vec bits) { return __builtin_convertvector(as<Ints>(bits), Vec); });
    }
    using Load = Copy<ByteCodec, F32>;
    const uint8_t* data = row_of(from, 0);
    if (from.column_stride == 1) {
        Load::rows(data, from.row_stride, to.data, to.pitch, to.rows, to.columns);
    } else if (from.row_stride == 1 && to.rows > 1) {
        Load::transposed(data, from.column_stride, to.data, to.pitch, to.columns, to.rows, true);
    } else {
        for (int64_t r = 0; r < to.rows; ++r) {
            for (int64_t c = 0; c < to.columns; ++c) {
                const uint32_t byte = row_of(from, r)[c * from.column_stride];
                std::memcpy(to.data + r * to.pitch + c, &byte, sizeof byte);
            }
        }
    }
    const Unsigned codes(from);
    map_in_place(to, [&](Vec bytes) { return codes.centre(as<Bits>(bytes)) * scale; });
}

void quantize(const Block& from, const NodeMatrix& to) {
    const Unsigned codes(to);
    const float scale = to.quantization.scale;
    const Vec low = splat(-static_cast<float>(codes.zero_point));
    const Vec high = low + static_cast<float>(kCodeCount - 1);
    map_in_place(from, [&](Vec value) {
        const Bits rounded = clamp_and_round(value / scale, low, high);
        return as<Vec>((rounded - kRounderBits + codes.zero_point) ^ codes.flip);
    });
    using Store = Copy<F32, ByteCodec>;
    uint8_t* data = row_of(to, 0);
    if (to.column_stride == 1) {
        return Store::rows(from.data, from.pitch, data, to.row_stride, from.rows, from.columns);
    }
    if (to.row_stride == 1 && from.rows > 1) {
        return Store::transposed(from.data, from.pitch, data, to.column_stride, from.rows,
                                 from.columns, false);
    }
    for (int64_t r = 0; r < from.rows; ++r) {
        for (int64_t c = 0; c < from.columns; ++c) {
            const auto byte = __builtin_bit_cast(uint32_t, from.data[r * from.pitch + c]);
            row_of(to, r)[c * to.column_stride] = static_cast<uint8_t>(byte);
        }
    }
}

}  // namespace

extern constinit const CodeKernels kCodeKernels = {dequantize, quantize, look_up, combine};

}  // namespace convops::cpu::CONVOPS_ISA

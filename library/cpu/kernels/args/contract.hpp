// The contract between the CPU families, which know no instruction set, and the micro-kernels,
// which are compiled once for each. A micro-kernel works on memory whose innermost stride is one,
// in the types that its descriptor states. The stages of cpu/data convert whatever is not like
// that.
//
// A word is 32 bits that hold neighbours in a sum, the first lowest: one f32, two 16-bit values or
// four bytes. A pair is a word of two bf16 values. Codes are bytes where an instruction multiplies
// those exactly, and else they are widened to s16.
//
// The reals of an instruction set are what its lanes hold: f32, or f64 where the same kernels are
// compiled again for that. An f64 is a word by itself.
#pragma once

#include <concepts>
#include <optional>
#include <span>

#include "core/base/dtype.hpp"
#include "core/problem/epilogue.hpp"
#include "cpu/kernels/args/fixed16.hpp"
#include "cpu/model/features.hpp"

namespace convops::cpu {

using namespace core;

inline constexpr int kMaxLanes = 16;
inline constexpr int64_t kCacheLineBytes = 64;
inline constexpr int64_t kWordBytes = 4;
inline constexpr int64_t kMaxVectorBytes = kMaxLanes * kWordBytes;

// Up to this many interleaved channels are staged as planes, and back, at the speed of a few
// copies.
inline constexpr int kMostInterleavedByShuffles = 4;

// Elements of any type and strides. In a block, i64 indices are the bits of integers as wide as its
// reals.
struct Matrix {
    void* data;
    DType dtype;
    int64_t row_stride;
    int64_t column_stride;
};

template <class Real>
struct BlockOf {
    Real* data;
    int64_t pitch;
    int64_t rows;
    int64_t columns;

    template <std::same_as<void> Any>
    [[gnu::always_inline]] constexpr operator BlockOf<Any>() const {
        return {data, pitch, rows, columns};
    }
};

using Block = BlockOf<float>;
using RealBlock = BlockOf<void>;

// A matrix cut into panels of `width` columns, each of which has its rows one after another.
struct Panels {
    void* data;  // reals
    int64_t width;
    int64_t step;  // from panel to panel
    int64_t rows;
    int64_t columns;
};

// block = output_scale * activation(alpha * scale * block + bias + beta * addend_scale * addend)
struct EpilogueArgs {
    RealBlock block;
    const EpilogueF64* epilogue;
    // One with no data is left out.
    RealBlock scale;
    RealBlock bias;
    RealBlock addend;
    RealBlock slopes;  // of a PReLU
    float addend_scale;
    float output_scale;
};

enum class Reduction { kSum, kMax };

// Isa::reduce_columns combines this many rows in a tree, and then that with the totals.
inline constexpr int kReducedRows = 8;

struct GraphKernels;
struct InitialSumsArgs;

struct Isa {
    const char* name;
    const char* base;  // the instruction set that it extends, or its own name
    CpuFeatures needs;
    DType native_dtype;  // f32, or the one that an extension is for
    int64_t lanes;
    int64_t registers;
    bool masks_tails;  // at no cost, so its depthwise kernels read no channel past the last
    int64_t
        words_per_load;  // of a GEMM tile's A: one to broadcast, or a vector to multiply by lane
    void (*load)(const Matrix& from, const RealBlock& to);
    void (*store)(const RealBlock& from, const Matrix& to);
    // The columns must be adjacent. Each panel is followed by room for a vector.
    void (*load_panels)(const Matrix& from, const Panels& to);
    // Makes the rows of a kernel's A: codes from u8 or s8, or fixed16 from f32. Columns are
    // adjacent.
    void (*encode_rows)(const Matrix& from, int64_t rows, int64_t columns, const Matrix& to);
    // Makes up to a vector of the columns of a kernel's B, codes from whole numbers, or one block
    // of fixed16. Each row of `to` has a word for each column. `from` has whole vectors, and zeros
    // up to a whole word of rows.
    void (*encode_columns)(const Block& from, const Matrix& to);
    void (*initial_sums)(const InitialSumsArgs& args);
    void (*apply_epilogue)(const EpilogueArgs& args);
    // Combines each column into the real totals[column], or each row into totals[row]. Columns are
    // adjacent.
    void (*reduce_columns)(const Matrix& from, int64_t rows, int64_t columns, Reduction reduction,
                           void* totals);
    void (*reduce_rows)(const RealBlock& block, Reduction reduction, void* totals);
    const GraphKernels* graph;
    // These do nothing but multiply and add for a while, and return their count of operations.
    double (*spin)(int64_t rounds);
    double (*spin_on_codes)(int64_t rounds);

    // Only an extension for bf16 has these two.
    // Makes each word of the block a pair: an element, and the one `partner` further on or zero.
    void (*load_pairs)(const Matrix& from, std::optional<int64_t> partner, const Block& to);
    // Turns floats that hold bf16 values into pairs, each with the value `distance` further on.
    void (*pair_up)(float* values, int64_t count, int64_t distance);

    // Unless null, it asks the system for the extension's registers, without which no kernel runs.
    bool (*request_state)();

    constexpr DType real_dtype() const { return core::real_dtype(native_dtype); }
    constexpr int64_t real_bytes() const { return size_of(real_dtype()); }
};

// The instructions that make a kernel's products. CpuHardware has a rate for each.
enum class Multiplier {
    kFloats,
    kBf16Dots,
    kShortProducts,
    kIntegerDots,
    kBf16Matrices,
    kIntegerMatrices,
    kAmxTiles,
};

struct KernelTypes {
    DType a = DType::kF32;  // the activations
    DType b = DType::kF32;  // the weights, or a gradient's second operand
    DType accumulator = DType::kF32;
    Multiplier multiplier = Multiplier::kFloats;
};

// A register tile holds mr rows by nr columns of results, and one step adds kr terms to each.
struct KernelShape {
    int64_t mr = 1;
    int64_t nr = 1;
    int64_t kr = 1;
    int64_t height = 1;   // of a depthwise tile: the rows of the image that each give it mr pixels
    int64_t last_nr = 0;  // of a narrower tile that takes a last panel with so few columns, if any
};

// How a kernel reads its operands, where that is not a word of one row at a time.
struct KernelReads {
    // An instruction takes this many words from each of as many rows, and of as many columns. So
    // both operands are interleaved, the rows in scratch memory, and the sums are shuffled back.
    int64_t square_side = 1;
    int64_t words_at_once = 1;  // of a segment, whose last few take as long as so many
    bool whole_words = false;   // of floats too, at the end of a segment
    bool between_rows = false;  // as if they were evenly spaced

    constexpr bool interleaves() const { return square_side > 1; }
};

template <class Args>
struct Kernel {
    const Isa* isa;  // which says the features that it needs
    KernelTypes types;
    KernelShape shape;
    void (*run)(const Args& args);
    KernelReads reads{};

    constexpr int64_t vectors() const { return ceil_div(shape.nr, isa->lanes); }
};

template <class Args>
using Kernels = std::span<const Kernel<Args>>;

}  // namespace convops::cpu

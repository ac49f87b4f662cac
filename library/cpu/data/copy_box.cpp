#include "cpu/data/copy_box.hpp"

#include <cassert>
#include <cstring>
#include <utility>

namespace convops::cpu {
namespace {

// One dimension of a matrix, with its steps in bytes.
struct Loop {
    int64_t count;
    int64_t from_step;
    int64_t to_step;
};

constexpr int64_t kSide = 16;  // of a square of bytes that is transposed in registers

void transpose_square(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step) {
    using Row = uint8_t __attribute__((vector_size(kSide)));
    Row rows[kSide];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) std::memcpy(&rows[i], from + i * from_step, kSide);
#pragma GCC unroll 4
    for (int round = 0; round < 4; ++round) {  // four perfect shuffles make a transposition
        Row next[kSide];
#pragma GCC unroll 8
        for (int64_t i = 0; i < kSide / 2; ++i) {
            const Row a = rows[i];
            const Row b = rows[i + kSide / 2];
            next[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6,
                                                  22, 7, 23);
            next[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                      13, 29, 14, 30, 15, 31);
        }
#pragma GCC unroll 16
        for (int64_t i = 0; i < kSide; ++i) rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) std::memcpy(to + i * to_step, &rows[i], kSide);
}

// Bytes are adjacent along `read` in the source, and along `written` in the target. The last
// squares overlap those before them.
void transpose_bytes(const std::byte* from, std::byte* to, const Loop& read, const Loop& written) {
    for (int64_t next_i = 0; next_i < written.count; next_i += kSide) {
        const int64_t i = std::min(next_i, written.count - kSide);
        for (int64_t next_j = 0; next_j < read.count; next_j += kSide) {
            const int64_t j = std::min(next_j, read.count - kSide);
            transpose_square(from + i * written.from_step + j, written.from_step,
                             to + j * read.to_step + i, read.to_step);
        }
    }
}

template <int64_t kBytes>
void copy_matrix(const std::byte* from, std::byte* to, Loop outer, Loop inner) {
    if (inner.from_step == kBytes && inner.to_step == kBytes) {
        if (outer.from_step == inner.count * kBytes && outer.to_step == outer.from_step) {
            inner.count *= std::exchange(outer.count, 1);
        }
        for (int64_t i = 0; i < outer.count; ++i) {
            std::memcpy(to + i * outer.to_step, from + i * outer.from_step, inner.count * kBytes);
        }
        return;
    }
    if (kBytes == 1 && std::min(outer.count, inner.count) >= kSide) {
        if (outer.from_step == 1 && inner.to_step == 1) {
            return transpose_bytes(from, to, outer, inner);
        }
        if (inner.from_step == 1 && outer.to_step == 1) {
            return transpose_bytes(from, to, inner, outer);
        }
    }
    if (inner.count < outer.count) std::swap(outer, inner);
    for (int64_t i = 0; i < outer.count; ++i, from += outer.from_step, to += outer.to_step) {
        for (int64_t j = 0; j < inner.count; ++j) {
            std::memcpy(to + j * inner.to_step, from + j * inner.from_step, kBytes);
        }
    }
}

}  // namespace

void copy_box(const View& from, const View& to, const Box& box) {
    const int64_t size = size_of(from.dtype);
    const auto loop = [&](int64_t count, Dim dim) {
        return Loop{count, from.strides[dim] * size, to.strides[dim] * size};
    };
    assert(size <= 4);
    const auto copy = size == 1 ? copy_matrix<1> : (size == 2 ? copy_matrix<2> : copy_matrix<4>);
    for_each_pixel_run(from, to, box, [&](const Coord& at, int64_t pixels, Dim step) {
        copy(static_cast<const std::byte*>(from.address(at)),
             static_cast<std::byte*>(to.address(at)), loop(pixels, step), loop(box[kC].size(), kC));
    });
}

}  // namespace convops::cpu

// Hopper's TMA, and the barriers that its copies complete on.
#include "core/base/error.hpp"
#include "emulator/block.hpp"
#include "emulator/fault.hpp"
#include "emulator/layouts.hpp"
#include "gpu/platform/hopper_primitives.hpp"
#include "gpu/runtime/runtime.hpp"

namespace convops::emulator {
namespace {

using gpu::TensorShape;
using Place = std::array<int64_t, 5>;

constexpr int kElementBytes = 2;
constexpr int kLineBytes = gpu::kTensorCopyChannels * kElementBytes;

MemoryBarrier& barrier_at(int at) {
    block.shared().read(at, 8);  // its initialisation must have been waited for
    const auto found = block.async().barriers.find(at);
    if (found == block.async().barriers.end()) fault("there is no mbarrier at shared byte {}", at);
    return found->second;
}

void try_to_complete(MemoryBarrier& barrier) {
    if (barrier.awaited > 0 || barrier.awaited_bytes != 0) return;
    barrier.awaited = barrier.arrivals;
    barrier.parity ^= 1;
    barrier.published = barrier.gathered;
    block.wake_sleepers();
}

TensorShape decode(const gpu::TensorMap& map, bool im2col) {
    TensorShape shape{};
    std::memcpy(static_cast<void*>(&shape), &map, sizeof shape);
    if (shape.im2col != im2col) fault("a tensor copy's mode is not that of its map");
    return shape;
}

// `line_place(i)` is the position in the tensor of the first element of line i.
template <class LinePlace>
void start_copy(int at, const TensorShape& shape, int barrier_place, LinePlace line_place) {
    if (at % 1024 != 0) fault("a swizzled tensor copy to shared byte {} is misaligned", at);
    MemoryBarrier& barrier = barrier_at(barrier_place);
    TensorCopy copy{at, std::vector<std::byte>(shape.lines * kLineBytes), {}};
    for (int line = 0; line < shape.lines; ++line) {
        const Place place = line_place(line);
        if (place[0] % 8 != 0) fault("a tensor copy starts at channel {}, off 16 bytes", place[0]);
        const auto* source = static_cast<const std::byte*>(shape.data);
        bool inside = true;
        for (int i = 1; i < shape.rank && inside; ++i) {
            inside = core::Range{0, shape.dims[i]}.contains(place[i]);
            if (inside) source += place[i] * shape.byte_strides[i - 1];
        }
        for (int c = 0; c < gpu::kTensorCopyChannels && inside; ++c) {
            if (!core::Range{0, shape.dims[0]}.contains(place[0] + c)) continue;
            std::memcpy(&copy.bytes[swizzle_128(line * kLineBytes + c * kElementBytes)],
                        source + (place[0] + c) * kElementBytes, kElementBytes);
        }
    }
    copy.stamp = block.shared().reserve(at, static_cast<int>(copy.bytes.size()));
    block.shared().release(block.warp_index(), barrier.gathered);
    barrier.copies.push_back(std::move(copy));
    block.wake_sleepers();
}

void check_range(const char* what, int64_t value, int64_t least, int64_t most) {
    if (value >= least && value <= most) return;
    core::fail(core::Status::kDeviceError, "a tensor map's {} ({}) must be between {} and {}", what,
               value, least, most);
}

}  // namespace

void init_barrier(int at, int arrivals) {
    block.shared().write(at, 8);
    block.async().barriers[at] = {.arrivals = arrivals, .awaited = arrivals};
}

void arrive_expecting(int at, int bytes) {
    if (omitted == Omission::kArrive) return;
    MemoryBarrier& barrier = barrier_at(at);
    if (--barrier.awaited < 0) fault("the mbarrier at shared byte {} gets too many arrivals", at);
    barrier.awaited_bytes += bytes;
    block.shared().release(block.warp_index(), barrier.gathered);
    try_to_complete(barrier);
}

void wait_barrier(int at, int parity) {
    if (omitted == Omission::kWaitBarrier) return;
    MemoryBarrier& barrier = barrier_at(at);
    while (barrier.parity == parity) {
        if (barrier.copies.empty()) {
            block.sleep();
            continue;
        }
        const TensorCopy& copy = barrier.copies.back();
        const auto bytes = static_cast<int>(copy.bytes.size());
        std::ranges::copy(copy.bytes, block.shared().land_async(copy.at, bytes, copy.stamp));
        barrier.awaited_bytes -= bytes;
        barrier.copies.pop_back();
        try_to_complete(barrier);
    }
    block.shared().acquire(block.warp_index(), barrier.published);
}

void copy_tiled(int at, const gpu::TensorMap& map, int barrier, std::array<int, 3> place) {
    start_copy(at, decode(map, false), barrier,
               [&](int line) { return Place{place[0], place[1], place[2] + line}; });
}

void copy_im2col(int at, const gpu::TensorMap& map, int barrier, const gpu::Im2colPlace& place) {
    const TensorShape shape = decode(map, true);
    if (place.rank != shape.rank) fault("a tensor copy's rank is not that of its map");
    const int axes = shape.rank - 2;
    const auto origins = [&](int i) {
        return core::Range{shape.lower[i], shape.dims[1 + i] + shape.upper[i]};
    };
    for (int i = 0; i < axes; ++i) {
        if (!origins(i).contains(place.origin[i])) fault("an im2col copy starts outside its box");
        if (place.offsets[i] >> gpu::im2col_bits(shape.rank) != 0) {
            fault("an im2col offset ({}) is out of range", place.offsets[i]);
        }
    }
    gpu::Im2colPlace next = place;
    start_copy(at, shape, barrier, [&](int) {
        Place line{next.channel};
        for (int i = 0; i < axes; ++i) line[1 + i] = next.origin[i] + next.offsets[i];
        line[1 + axes] = next.image;
        int axis = 0;
        for (; axis < axes && !origins(axis).contains(next.origin[axis] += shape.steps[axis]);
             ++axis) {
            next.origin[axis] = shape.lower[axis];
        }
        if (axis == axes) ++next.image;
        return line;
    });
}

}  // namespace convops::emulator

// The limits are those that cuda.h states for cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col.
convops::gpu::TensorMap convops::gpu::runtime::encode(const TensorShape& shape) {
    using emulator::check_range;
    check_range("rank", shape.rank, 3, shape.im2col ? 5 : 3);
    check_range("lines", shape.lines, 1, shape.im2col ? 1024 : 256);
    check_range("address modulo 16", reinterpret_cast<intptr_t>(shape.data) % 16, 0, 0);
    for (int64_t i = 0, inner = emulator::kElementBytes; i < shape.rank; ++i) {
        check_range("size", shape.dims[i], 1, INT32_MAX);
        if (i + 1 == shape.rank) break;
        check_range("stride", shape.byte_strides[i], inner * shape.dims[i], (int64_t{1} << 40) - 1);
        check_range("stride modulo 16", shape.byte_strides[i] % 16, 0, 0);
        inner = shape.byte_strides[i];
    }
    for (int i = 0; shape.im2col && i < shape.rank - 2; ++i) {
        const int64_t half = int64_t{1} << (im2col_bits(shape.rank) - 1);
        check_range("lower corner", shape.lower[i], -half, half - 1);
        check_range("upper corner", shape.upper[i], -half, half - 1);
        check_range("box", shape.dims[1 + i] + shape.upper[i] - shape.lower[i], 1, INT32_MAX);
        check_range("step", shape.steps[i], 1, kMaxIm2colStep);
    }
    static_assert(sizeof shape <= sizeof(TensorMap));
    TensorMap map{};
    std::memcpy(&map, &shape, sizeof shape);
    return map;
}

#include "emulator/shared_memory.hpp"

#include "emulator/fault.hpp"
#include "emulator/platform.hpp"

namespace convops::emulator {
namespace {

constexpr std::byte kNanByte{0xff};  // in every floating-point type

}  // namespace

void Knowledge::merge(const Knowledge& other) {
    for (int warp = 0; warp < kMaxWarps; ++warp) {
        before[warp] = std::max(before[warp], other.before[warp]);
    }
}

void SharedMemory::reset(int bytes, int threads, int warp_size) {
    bytes_.assign(bytes, kNanByte);
    shadow_.assign(core::ceil_div(bytes, kGranule), {});
    warp_shift_ = std::countr_zero(static_cast<unsigned>(warp_size));
    revisions_.assign(core::ceil_div(bytes, kPiece), {});
    fenced_at_.assign(threads, 0);
    version_ = 0;
    clock_ = {};
    known_.assign(core::ceil_div(threads, warp_size), {});
}

SharedMemory::Stamp SharedMemory::now() const {
    return {static_cast<uint32_t>(position.thread + 1), clock_[position.thread >> warp_shift_]};
}

inline void SharedMemory::check_bounds(int at, int bytes) const {
    if (at < 0 || at + bytes > std::ssize(bytes_)) {
        fault("{} bytes at {} lie outside the {} bytes of shared memory", bytes, at, bytes_.size());
    }
    if ((at & (std::clamp(bytes, kGranule, gpu::kVectorBytes) - 1)) != 0) {
        fault("{} bytes at {} in shared memory are misaligned", bytes, at);
    }
}

inline void SharedMemory::check_after(Stamp earlier, const char* access, const char* other_access,
                                      int at) const {
    if (earlier.thread == 0) return;
    const int other = static_cast<int>(earlier.thread) - 1;
    if (earlier.time < known_[position.thread >> warp_shift_].before[other >> warp_shift_]) return;
    if (earlier.time == kInFlight) {
        fault("missing wait: a {} of shared byte {} meets an asynchronous {} by thread {}", access,
              at, other_access, other);
    }
    if (other != position.thread) {
        fault("missing barrier: a {} of shared byte {} races with a {} by thread {}", access, at,
              other_access, other);
    }
}

const std::byte* SharedMemory::read(int at, int bytes) {
    check_bounds(at, bytes);
    const Stamp stamp = now();
    Stamp checked{};
    for (int i = at; i < at + bytes; i += kGranule) {
        Shadow& shadow = shadow_[static_cast<unsigned>(i) / kGranule];
        if (shadow.write != checked) check_after(shadow.write, "read", "write", i);
        checked = shadow.write;
        if (shadow.read.thread != stamp.thread) shadow.other_read = shadow.read;
        shadow.read = stamp;
    }
    return &bytes_[at];
}

void SharedMemory::stamp_write(int at, int bytes, Stamp stamp) {
    check_bounds(at, bytes);
    Shadow checked{};
    for (int i = at; i < at + bytes; i += kGranule) {
        Shadow& shadow = shadow_[static_cast<unsigned>(i) / kGranule];
        if (shadow != checked) {
            check_after(shadow.write, "write", "write", i);
            check_after(shadow.read, "write", "read", i);
            check_after(shadow.other_read, "write", "read", i);
            checked = shadow;
        }
        shadow = {stamp, {}, {}};
    }
    revise(at, bytes, position.thread);
}

inline void SharedMemory::revise(int at, int bytes, int thread) {
    ++version_;
    for (int i = at; i < at + bytes; i += kPiece) revisions_[i / kPiece] = {version_, thread};
}

std::byte* SharedMemory::write(int at, int bytes) {
    stamp_write(at, bytes, now());
    return &bytes_[at];
}

SharedMemory::Stamp SharedMemory::reserve(int at, int bytes) {
    stamp_write(at, bytes, {now().thread, kInFlight});
    std::fill_n(&bytes_[at], bytes, kNanByte);
    return now();
}

std::byte* SharedMemory::land(int at, int bytes) {
    std::fill_n(&shadow_[at / kGranule], bytes / kGranule, Shadow{now(), {}, {}});
    revise(at, bytes, position.thread);
    return &bytes_[at];
}

void SharedMemory::fence_async_proxy() { fenced_at_[position.thread] = version_; }

std::byte* SharedMemory::land_async(int at, int bytes, Stamp started) {
    std::fill_n(&shadow_[at / kGranule], bytes / kGranule, Shadow{started, {}, {}});
    revise(at, bytes, kAsyncProxy);
    return &bytes_[at];
}

std::byte* SharedMemory::land_unattended(int at, int bytes, Stamp started) {
    std::byte* target = land_async(at, bytes, started);
    revise(at, bytes, kAnyReader);
    return target;
}

const std::byte* SharedMemory::read_async(int at) {
    const std::byte* piece = read(at, kPiece);
    const Revision& last = revisions_[at / kPiece];
    const int fencer = last.thread == kAnyReader ? position.thread : last.thread;
    if (fencer != kAsyncProxy && last.version > fenced_at_[fencer]) {
        fault("missing fence: wgmma reads shared byte {}, which thread {} did not fence", at,
              fencer);
    }
    return piece;
}

void SharedMemory::finish_async_read(int at, uint32_t version_at_start) {
    if (revisions_[at / kPiece].version > version_at_start) {
        fault("missing wait: shared byte {} was written while a wgmma was reading it", at);
    }
    read(at, kGranule);
}

void SharedMemory::order_warp(int warp) {
    Knowledge own;
    release(warp, own);
    acquire(warp, own);
}

void SharedMemory::release(int warp, Knowledge& to) {
    if (++clock_[warp] == kInFlight) fault("the block synchronises too often for the emulator");
    to.merge(known_[warp]);
    to.before[warp] = clock_[warp];
}

}  // namespace convops::emulator

#include "emulator/block.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <boost/context/detail/fcontext.hpp>

#include "core/base/error.hpp"
#include "emulator/fault.hpp"
#include "gpu/runtime/runtime.hpp"

namespace convops::emulator {
namespace {

// Boost's fiber class unwinds a fiber that is dropped. A faulted kernel has nothing to unwind, so
// the layer below that class is both simpler and quicker here.
namespace fcontext = boost::context::detail;

// The odd size keeps the tops of the stacks in different cache sets.
constexpr size_t kStackBytes = (256 << 10) + 576;

std::byte* stack_of(int thread) {
    static void* const stacks =
        mmap(nullptr, gpu::kMaxBlockThreads * kStackBytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks == MAP_FAILED) {
        core::fail(core::Status::kOutOfMemory, "no room for the emulator's stacks");
    }
    return static_cast<std::byte*>(stacks) + thread * kStackBytes;
}

// Whoever is resumed files the context that was left in the place that came with it.
void file_context(fcontext::transfer_t left) { *static_cast<void**>(left.data) = left.fctx; }

void switch_context(void** save, void* next) { file_context(fcontext::jump_fcontext(next, save)); }

}  // namespace

Position position;
Block block;

struct Block::Fibers {
    static void start(fcontext::transfer_t left) {
        file_context(left);
        block.entry_(block.params_);
        block.finish_thread();
    }
};

const char* Block::run(Entry entry, const void* params, int shared_bytes, bool backwards) {
    entry_ = entry;
    params_ = params;
    backwards_ = backwards;
    warp_shift_ = std::countr_zero(static_cast<unsigned>(position.warp_size));
    alive_ = position.threads;
    at_barrier_ = 0;
    fault_ = nullptr;
    shared_.reset(shared_bytes, position.threads, position.warp_size);
    async_ = {};
    warps_.assign(core::ceil_div(position.threads, position.warp_size), {});
    if (std::ssize(threads_) < position.threads) threads_.resize(position.threads);
    for (position.thread = 0; position.thread < position.threads; ++position.thread) {
        thread().context = fcontext::make_fcontext(stack_of(position.thread) + kStackBytes,
                                                   kStackBytes, Fibers::start);
        thread().copies.clear();
        thread().committed_groups = 0;
        Warp& warp = warps_[warp_index()];
        warp.ready = warp.lanes |= lane_bit();
    }
    position.thread = backwards ? position.threads - 1 : 0;
    switch_context(&host_context_, thread().context);
    // The frames that a fault abandons would stay poisoned.
    if (fault_) ASAN_UNPOISON_MEMORY_REGION(stack_of(0), position.threads * kStackBytes);
    return fault_;
}

inline int Block::next_thread() const {
    const auto count = static_cast<int>(warps_.size());
    int warp = warp_index();
    for (int tried = 0; warps_[warp].ready == 0; ++tried) {
        if (tried == count) return -1;
        warp = (warp + (backwards_ ? count - 1 : 1)) % count;
    }
    const uint64_t ready = warps_[warp].ready;
    return (warp << warp_shift_) +
           (backwards_ ? 63 - std::countl_zero(ready) : std::countr_zero(ready));
}

inline void Block::suspend() {
    warps_[warp_index()].ready &= ~lane_bit();
    const int next = next_thread();
    if (next < 0) {
        const bool diverged = std::ranges::any_of(warps_, [](const Warp& w) { return w.met != 0; });
        fault("{}", diverged ? "divergence: only part of a warp reaches a warp-wide instruction"
                             : "deadlock: every thread that is left is waiting");
    }
    void** const save = &thread().context;
    position.thread = next;
    switch_context(save, thread().context);
}

void Block::meet(Collective instruction, void* operands) {
    Warp& warp = warps_[warp_index()];
    if (warp.met != 0 && warp.instruction != instruction) {
        fault("divergence: the lanes of a warp reach different warp-wide instructions");
    }
    warp.instruction = instruction;
    warp.operands[position.thread & (position.warp_size - 1)] = operands;
    warp.met |= lane_bit();
    if (warp.met != warp.lanes) return suspend();
    warp.met = 0;
    warp.ready = warp.lanes;
    instruction({warp.operands.data(), static_cast<size_t>(std::bit_width(warp.lanes))});
}

void Block::open_barrier() {
    Knowledge everything;
    for (int warp = 0; warp < std::ssize(warps_); ++warp) shared_.release(warp, everything);
    for (int warp = 0; warp < std::ssize(warps_); ++warp) {
        shared_.acquire(warp, everything);
        warps_[warp].ready |= std::exchange(warps_[warp].at_barrier, 0);
    }
    at_barrier_ = 0;
}

void Block::barrier() {
    warps_[warp_index()].at_barrier |= lane_bit();
    if (++at_barrier_ == alive_) return open_barrier();
    suspend();
}

void Block::sleep() {
    warps_[warp_index()].asleep |= lane_bit();
    suspend();
}

void Block::wake_sleepers() {
    for (Warp& warp : warps_) warp.ready |= std::exchange(warp.asleep, 0);
}

// As on a GPU, a barrier does not wait for threads that have left.
void Block::finish_thread() {
    if (--alive_ == 0) switch_context(&thread().context, host_context_);
    if (at_barrier_ == alive_) open_barrier();
    suspend();
}

void Block::abandon(const char* message) {
    fault_ = message;
    switch_context(&thread().context, host_context_);
    std::abort();  // nothing resumes the fiber
}

void abandon_launch(fmt::string_view format, fmt::format_args args) {
    static std::string message;
    message = fmt::vformat(format, args);
    block.abandon(message.c_str());
}

}  // namespace convops::emulator

// Runs one block of a kernel, with a fiber for each thread.
//
// A warp runs alone for as long as it can, so warps drift as far apart as their barriers allow.
// Its lanes take turns, and meet at each warp-wide instruction.
#pragma once

#include <deque>
#include <span>

#include "emulator/async_state.hpp"
#include "emulator/platform.hpp"

namespace convops::emulator {

// Carries out a warp-wide instruction, given what each lane brought to it.
using Collective = void (*)(std::span<void* const> lanes);

struct Thread {
    void* context = nullptr;
    std::deque<PendingCopy> copies;
    int committed_groups = 0;
};

class Block {
public:
    // Runs the block at `position`, with warps and lanes in rising or falling order. Returns the
    // fault that ended it, or null.
    const char* run(Entry entry, const void* params, int shared_bytes, bool backwards);

    // What follows is for the running thread.
    SharedMemory& shared() { return shared_; }
    AsyncState& async() { return async_; }
    Thread& thread() { return threads_[position.thread]; }
    int warp_index() const { return position.thread >> warp_shift_; }

    // Waits for the rest of the warp; the last lane to come runs the instruction.
    void meet(Collective instruction, void* operands);

    void barrier();

    // For a thread that waits on an mbarrier: it looks again whenever one changes.
    void sleep();
    void wake_sleepers();

    [[noreturn]] void abandon(const char* message);

private:
    struct Warp {
        uint64_t lanes = 0;  // one bit for each that exists
        uint64_t ready = 0;
        uint64_t at_barrier = 0;
        uint64_t asleep = 0;
        uint64_t met = 0;
        Collective instruction = nullptr;
        std::array<void*, 64> operands{};
    };

    struct Fibers;

    uint64_t lane_bit() const {
        return uint64_t{1} << (position.thread & (position.warp_size - 1));
    }
    int next_thread() const;
    void suspend();
    void open_barrier();
    void finish_thread();

    Entry entry_ = nullptr;
    const void* params_ = nullptr;
    bool backwards_ = false;
    int warp_shift_ = 0;
    std::vector<Thread> threads_;
    std::vector<Warp> warps_;
    SharedMemory shared_;
    AsyncState async_;
    int alive_ = 0;
    int at_barrier_ = 0;
    void* host_context_ = nullptr;
    const char* fault_ = nullptr;
};

extern Block block;

}  // namespace convops::emulator

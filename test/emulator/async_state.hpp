// What Hopper's asynchronous units have under way in a block.
#pragma once

#include <cstring>
#include <deque>
#include <map>

#include "emulator/shared_memory.hpp"

namespace convops::emulator {

// A warp's wgmmas. Each reads its operands when it starts, and they must stay until it is waited
// for. Meanwhile its registers hold NaN.
struct WarpProducts {
    struct Product {
        int group;
        uint32_t version;         // of shared memory, at the start
        std::vector<int> pieces;  // the 16-byte pieces that it reads
        const float* owner;       // the first lane's registers
    };

    struct Accumulators {
        std::array<float*, 32> registers;
        std::vector<float> sums;  // [row][column]
        int products = 0;
    };

    bool fenced = false;
    int committed_groups = 0;
    std::deque<Product> products;
    std::map<const float*, Accumulators> accumulators;
};

struct PendingCopy {
    int at;
    int bytes;
    const void* source;  // null for zeros
    int group;

    void write(std::byte* target) const {
        if (source) {
            std::memcpy(target, source, bytes);
        } else {
            std::memset(target, 0, bytes);
        }
    }
};

// A thread's cp.async copies, which arrive at a barrier when they have landed.
struct LateArrival {
    std::deque<PendingCopy> copies;
    SharedMemory::Stamp stamp;
};

struct TensorCopy {
    int at;
    std::vector<std::byte> bytes;
    SharedMemory::Stamp stamp;
};

struct MemoryBarrier {
    int arrivals = 0;  // of each phase
    int awaited = 0;
    int awaited_bytes = 0;
    int parity = 0;
    std::vector<TensorCopy> copies;  // they land as late as they may
    std::vector<LateArrival> late_arrivals;
    Knowledge gathered;
    Knowledge published;
};

struct AsyncState {
    std::map<int, WarpProducts> warps;
    std::map<int, MemoryBarrier> barriers;  // by their place in shared memory
};

}  // namespace convops::emulator

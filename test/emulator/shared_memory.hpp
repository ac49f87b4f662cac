// A block's shared memory, with a shadow that finds races whatever order the threads ran in.
//
// Each warp has a clock that ticks when it synchronises, and knows how far every warp's clock had
// come when it last heard from it. The shadow stamps each two bytes with the thread and the time of
// their last write and of their last two readers. Two accesses race if one is a write and the later
// thread has not heard of the earlier.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace convops::emulator {

inline constexpr int kMaxWarps = 32;

// For each warp, the time before which its accesses are known to be over.
struct Knowledge {
    std::array<uint32_t, kMaxWarps> before{};

    void merge(const Knowledge& other);
};

class SharedMemory {
public:
    // Starts a block, with NaN in every element.
    void reset(int bytes, int threads, int warp_size);

    // These two are accesses of the running thread.
    const std::byte* read(int at, int bytes);
    std::byte* write(int at, int bytes);

    // Starts an asynchronous write. Until it lands, the bytes are NaN and any access is a fault.
    void reserve(int at, int bytes);
    std::byte* land(int at, int bytes);

    // Adds a warp's accesses so far, and all that it knows of, to `to`.
    void release(int warp, Knowledge& to);
    void acquire(int warp, const Knowledge& from) { known_[warp].merge(from); }

private:
    struct Stamp {
        uint32_t thread : 11;  // plus one; zero if there was no access
        uint32_t time : 21;

        bool operator==(const Stamp&) const = default;
    };

    struct Shadow {
        Stamp write;
        Stamp read;
        Stamp other_read;  // the last by another thread than that of `read`

        bool operator==(const Shadow&) const = default;
    };

    static constexpr int kGranule = 2;
    static constexpr uint32_t kInFlight = (1U << 21) - 1;

    Stamp now() const;
    void check_bounds(int at, int bytes) const;
    void check_after(Stamp earlier, const char* access, const char* other_access, int at) const;
    void stamp_write(int at, int bytes, Stamp stamp);

    std::vector<std::byte> bytes_;
    std::vector<Shadow> shadow_;
    int warp_shift_ = 0;
    std::array<uint32_t, kMaxWarps> clock_{};
    std::vector<Knowledge> known_;
};

}  // namespace convops::emulator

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
    struct Stamp {
        uint32_t thread : 11;  // plus one; zero if there was no access
        uint32_t time : 21;

        bool operator==(const Stamp&) const = default;
    };

    // Starts a block, with NaN in every element.
    void reset(int bytes, int threads, int warp_size);

    // These two are accesses of the running thread.
    const std::byte* read(int at, int bytes);
    std::byte* write(int at, int bytes);

    // Starts an asynchronous write. Until it lands, the bytes are NaN and any access is a fault.
    Stamp reserve(int at, int bytes);
    std::byte* land(int at, int bytes);
    // The same while another thread runs. The async proxy sees it after its reader's next fence.
    std::byte* land_unattended(int at, int bytes, Stamp started);
    Stamp now() const;

    // The async proxy, through which wgmma and TMA work, on pieces of 16 bytes. It sees
    // a thread's write only after that thread's next fence. A read lasts until it is finished.
    void fence_async_proxy();
    std::byte* land_async(int at, int bytes, Stamp started);
    uint32_t version() const { return version_; }
    const std::byte* read_async(int at);
    void finish_async_read(int at, uint32_t version_at_start);

    // Adds a warp's accesses so far, and all that it knows of, to `to`.
    void release(int warp, Knowledge& to);
    void acquire(int warp, const Knowledge& from) { known_[warp].merge(from); }
    void order_warp(int warp);

private:
    struct Shadow {
        Stamp write;
        Stamp read;
        Stamp other_read;  // the last by another thread than that of `read`

        bool operator==(const Shadow&) const = default;
    };

    static constexpr int kAsyncProxy = -1;
    static constexpr int kAnyReader = -2;

    // The last write to a piece.
    struct Revision {
        uint32_t version = 0;
        int thread = kAsyncProxy;  // whose fence shows it to the async proxy
    };

    static constexpr int kPiece = 16;
    static constexpr int kGranule = 2;
    static constexpr uint32_t kInFlight = (1U << 21) - 1;

    void check_bounds(int at, int bytes) const;
    void check_after(Stamp earlier, const char* access, const char* other_access, int at) const;
    void stamp_write(int at, int bytes, Stamp stamp);
    void revise(int at, int bytes, int thread);

    std::vector<std::byte> bytes_;
    std::vector<Shadow> shadow_;
    std::vector<Revision> revisions_;
    std::vector<uint32_t> fenced_at_;  // for each thread, the version at its last fence
    uint32_t version_ = 0;
    int warp_shift_ = 0;
    std::array<uint32_t, kMaxWarps> clock_{};
    std::vector<Knowledge> known_;
};

}  // namespace convops::emulator

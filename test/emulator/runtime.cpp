// The emulated devices, and the launch limits of the chips that they stand for.
#include "gpu/runtime/runtime.hpp"

#include <chrono>
#include <map>
#include <mutex>

#include "core/base/error.hpp"
#include "emulator/block.hpp"
#include "gpu/platform/hopper_primitives.hpp"
#include "gpu/platform/matrix_primitives.hpp"

namespace convops::gpu::runtime {
namespace {

struct Profile {
    Backend backend;
    const char* isa;
    int64_t warp_size;
    int64_t shared_bytes_per_block;
    int64_t shared_bytes_per_multiprocessor;
    double matrix_fma_per_cycle;
    emulator::Fp8Unit fp8_unit = emulator::Fp8Unit::kNone;
    bool flushes_half_subnormals = false;
};

// By ordinal.
constexpr std::array<Profile, 8> kProfiles = {{
    {Backend::kCuda, "sm90", 32, 227 << 10, 228 << 10, 2048},
    {Backend::kCuda, "sm120", 32, 99 << 10, 100 << 10, 256, emulator::Fp8Unit::kExact},
    {Backend::kCuda, "sm89", 32, 99 << 10, 100 << 10, 256, emulator::Fp8Unit::kTruncating},
    {Backend::kHip, "gfx942", 64, 64 << 10, 64 << 10, 1024},
    {Backend::kHip, "gfx1100", 32, 64 << 10, 128 << 10, 512},
    {Backend::kHip, "gfx1201", 32, 64 << 10, 128 << 10, 1024, emulator::Fp8Unit::kExact},
    {Backend::kHip, "gfx950", 64, 160 << 10, 160 << 10, 1024, emulator::Fp8Unit::kExact},
    {Backend::kHip, "gfx90a", 64, 64 << 10, 64 << 10, 512, emulator::Fp8Unit::kNone, true},
}};

// So few that small problems fill the device, and smaller ones are still split.
constexpr int64_t kMultiprocessors = 6;
constexpr int64_t kCacheBytes = 4 << 10;  // likewise, so that a timing takes few runs
constexpr int64_t kMemoryBytes = int64_t{16} << 30;
constexpr int64_t kMostBlocksToEmulate = 10'000;  // see last_blocks_only

thread_local int32_t current_ordinal = 0;
thread_local bool has_context = false;

std::mutex device_mutex;
std::map<std::pair<int32_t, const void*>, int64_t> shared_bytes_allowed;
bool backwards = false;

void check_limit(const char* what, int64_t value, int64_t least, int64_t most) {
    if (value >= least && value <= most) return;
    fail(Status::kDeviceError, "launching a kernel failed: {} ({}) must be between {} and {}", what,
         value, least, most);
}

void check_grid(const void* entry, const Grid& grid) {
    const Profile& profile = kProfiles[current_ordinal];
    const bool is_cuda = profile.backend == Backend::kCuda;
    check_limit("the block size", grid.threads, 1, kMaxBlockThreads);
    check_limit("the grid's x", grid.blocks, 1, is_cuda ? INT32_MAX : UINT32_MAX / grid.threads);
    check_limit("the grid's y", grid.blocks_y, 1, kMaxBlocksYZ);
    check_limit("the grid's z", grid.blocks_z, 1, kMaxBlocksYZ);
    check_limit("shared memory", grid.shared_bytes, 0, profile.shared_bytes_per_block);
    const auto loaded = shared_bytes_allowed.find({current_ordinal, entry});
    if (loaded == shared_bytes_allowed.end()) {
        fail(Status::kDeviceError, "a kernel is launched before it is loaded on its device");
    }
    if (is_cuda) {
        check_limit("shared memory without an opt-in", grid.shared_bytes, 0,
                    std::max(kSharedBytesWithoutOptIn, loaded->second));
    }
}

}  // namespace

bool serves(Backend backend) { return backend != Backend::kCpu; }

Census count_devices(Backend backend) {
    return {std::ranges::count(kProfiles, backend, &Profile::backend), ""};
}

Properties describe(Backend backend, int64_t index) {
    const auto first = std::ranges::find(kProfiles, backend, &Profile::backend) - kProfiles.begin();
    const auto ordinal = static_cast<int32_t>(first + index);
    const Profile& profile = kProfiles[ordinal];
    constexpr GpuHardware kTypical;
    return {.model = fmt::format("emulated {}", profile.isa),
            .isa = profile.isa,
            .memory_bytes = kMemoryBytes,
            .emulated = true,
            .hardware = {.ordinal = ordinal,
                         .multiprocessors = kMultiprocessors,
                         .warp_size = profile.warp_size,
                         .shared_bytes_per_block = profile.shared_bytes_per_block,
                         .shared_bytes_per_multiprocessor = profile.shared_bytes_per_multiprocessor,
                         .l2_bytes = kCacheBytes,
                         .memory_bytes_per_second = kTypical.memory_bytes_per_second *
                                                    kMultiprocessors / kTypical.multiprocessors,
                         .matrix_fma_per_cycle = profile.matrix_fma_per_cycle}};
}

int32_t current_device() { return current_ordinal; }

void set_device(int32_t ordinal) {
    current_ordinal = ordinal;
    bind_context();
}

void bind_context() { has_context = true; }

TensorMap encode(const TensorShape& shape, const void* data) {
    if (!has_context) fail(Status::kDeviceError, "encoding a tensor map needs a context");
    return emulator::encode(shape, data);
}

void* allocate(int64_t bytes) {
    void* memory = nullptr;
    if (posix_memalign(&memory, 256, bytes) != 0) {
        fail(Status::kOutOfMemory, "allocating {} bytes failed", bytes);
    }
    return memory;
}

void release(void* memory) { std::free(memory); }

void copy(void* destination, const void* source, int64_t bytes, void*) {
    if (emulator::is_lost) fail(Status::kDeviceError, "the work on the stream failed earlier");
    if (bytes > 0) std::memmove(destination, source, bytes);
}

double time(const std::function<void(void*)>& work, int64_t repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < repeats; ++i) work(nullptr);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void load(const void* entry, int64_t shared_bytes) {
    const std::scoped_lock lock(device_mutex);
    int64_t& allowed = shared_bytes_allowed[{current_ordinal, entry}];
    allowed = std::max(allowed, shared_bytes);
}

// Launches take turns at running their blocks backwards, and blocks at running their warps so.
void launch(const void* entry, const Grid& grid, const void* params, void*) {
    using emulator::position;
    const std::scoped_lock lock(device_mutex);
    check_grid(entry, grid);
    backwards = !backwards;
    position.threads = static_cast<int>(grid.threads);
    position.warp_size = static_cast<int>(kProfiles[current_ordinal].warp_size);
    emulator::fp8_unit = kProfiles[current_ordinal].fp8_unit;
    emulator::flushes_half_subnormals = kProfiles[current_ordinal].flushes_half_subnormals;
    position.blocks = {static_cast<int>(grid.blocks), static_cast<int>(grid.blocks_y),
                       static_cast<int>(grid.blocks_z)};
    const int64_t count = grid.blocks * grid.blocks_y * grid.blocks_z;
    const bool is_cut = emulator::last_blocks_only > 0 && count > kMostBlocksToEmulate;
    const int64_t first = is_cut ? count - emulator::last_blocks_only : 0;
    for (int64_t i = 0; i < count - first; ++i) {
        const int64_t index = backwards ? count - 1 - i : first + i;
        position.block = {static_cast<int>(index % grid.blocks),
                          static_cast<int>(index / grid.blocks % grid.blocks_y),
                          static_cast<int>(index / grid.blocks / grid.blocks_y)};
        const char* fault =
            emulator::block.run(reinterpret_cast<emulator::Entry>(const_cast<void*>(entry)), params,
                                static_cast<int>(grid.shared_bytes), backwards == (i % 2 == 0));
        if (fault) {
            emulator::is_lost = emulator::faults_stick;
            fail(Status::kDeviceError, "thread {} of block ({}, {}, {}): {}", position.thread,
                 position.block[0], position.block[1], position.block[2], fault);
        }
    }
}

}  // namespace convops::gpu::runtime

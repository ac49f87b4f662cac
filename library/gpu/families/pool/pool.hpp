// Pooling in either direction and any layout.
#pragma once

#include "gpu/families/direct.hpp"
#include "gpu/params/pool.hpp"

namespace convops::gpu {

// Windows of any kind. A thread works alone.
class PoolFamily {
public:
    using Config = PoolKernel;

    static Verdict check(const Request& request, const Config& config);
    PoolFamily(const Request& request, const Config& config);
    Verdict check_blocking() const;
    Requirements requirements() const;
    void list(const Launches& launches) const;

private:
    const Problem& problem_;
    Config config_;
    GpuHardware gpu_;
    PoolParams params_;
    int64_t threads_;
};

// One window that is the whole plane, forward.
class GlobalPoolFamily {
public:
    using Config = GlobalPoolKernel;

    static Verdict check(const Request& request, const Config& config);
    GlobalPoolFamily(const Request& request, const Config& config);
    Verdict check_blocking() const;
    Requirements requirements() const;
    void list(const Launches& launches) const;

private:
    const Problem& problem_;
    Config config_;
    GpuHardware gpu_;
    GlobalPoolParams params_;
    int64_t blocks_;
};

}  // namespace convops::gpu

// Noticing that other work took the processor during a measurement. A thread that loses its core
// for one time slice holds up its whole team, which makes a short layer seem 100 times slower.
#pragma once

#include "core/runtime/context.hpp"

namespace convops::core {

inline constexpr const char* kDisturbed =
    "other work kept taking the processor, so the times mean nothing; tune on a quiet machine";

class DisturbanceFilter {
public:
    // It lets everything through on a GPU, whose own clock times the work, for more threads than
    // cores, which must wait for one another, and under CONVOPS_TRUST_TIMINGS.
    DisturbanceFilter(const Context& context, int64_t threads);

    // Calls `warm_up` and then `measure`, again and again, until no thread was kept waiting for a
    // core during `measure`. After a second of failures it warns and gives up, on later calls too.
    void repeat_until_quiet(const std::function<void()>& warm_up,
                            const std::function<void()>& measure);

    bool has_given_up() const { return has_given_up_; }

private:
    const Log& log_;
    bool is_watching_;
    bool has_team_;
    bool has_given_up_ = false;
};

}  // namespace convops::core

// Makes the lists of generic/sender_lists.hpp, and gathers from them. Senders join their lists in
// whatever order their threads arrive, so a list whose terms are added is sorted first.
#pragma once

#include "gpu/params/linked.hpp"
#include "gpu/platform/primitives.hpp"

namespace convops::gpu {

inline constexpr int kLinkedThreads = 128;

struct ClearLists {
    using Params = generic::SenderLists;
    static constexpr int kThreads = kLinkedThreads;

    CONVOPS_DEVICE static void run(const Params& lists) {
        for (int64_t bin = grid_thread_index(); bin < lists.senders.bins(); bin += grid_size()) {
            lists.links[bin] = generic::kNowhere;
        }
    }
};

template <class Evaluator>
struct GenericLink {
    using Params = LinkedParams;
    static constexpr int kThreads = kLinkedThreads;

    CONVOPS_DEVICE static void run(const Params& p) {
        const Evaluator evaluator(p.gathered.problem, p.gathered.buffers);
        const generic::SenderCounts& senders = p.lists.senders;
        for (int64_t i = grid_thread_index(); i < senders.count(); i += grid_size()) {
            const int64_t bin = evaluator.bin_of(i);
            if (bin == generic::kNowhere) continue;
            const int64_t plane = i / senders.per_plane;
            const auto sender = static_cast<int32_t>(i % senders.per_plane);
            p.lists.next(plane, sender) = exchange_global(&p.lists.first(plane, bin), sender);
        }
    }
};

// A radix sort, one bit at a time. It needs no memory, and is linear however long a list is.
class SortLists {
public:
    using Params = generic::SenderLists;
    static constexpr int kThreads = kLinkedThreads;

    CONVOPS_DEVICE static void run(const Params& lists) {
        const generic::SenderCounts& senders = lists.senders;
        for (int64_t i = grid_thread_index(); i < senders.bins(); i += grid_size()) {
            const int64_t plane = i / senders.bins_per_plane;
            for (int64_t bit = 1; bit < senders.per_plane; bit *= 2) {
                partition(lists, plane, i % senders.bins_per_plane, static_cast<int32_t>(bit));
            }
        }
    }

private:
    // Moves the senders that have the bit behind the others, and keeps the order within each part.
    CONVOPS_DEVICE static void partition(const Params& lists, int64_t plane, int64_t bin,
                                         int32_t bit) {
        int32_t* front_end = &lists.first(plane, bin);  // the last link of each part
        int32_t* back_end = nullptr;
        int32_t back = generic::kNowhere;
        for (int32_t sender = *front_end; sender != generic::kNowhere;) {
            int32_t* link = &lists.next(plane, sender);
            if ((sender & bit) == 0) {
                *front_end = sender;
                front_end = link;
            } else {
                if (back_end) *back_end = sender;
                back = back_end ? back : sender;
                back_end = link;
            }
            sender = *link;
        }
        *front_end = back;
        if (back_end) *back_end = generic::kNowhere;
    }
};

template <class Evaluator>
struct GenericGather {
    using Params = LinkedParams;
    static constexpr int kThreads = kLinkedThreads;

    CONVOPS_DEVICE static void run(const Params& p) {
        const Evaluator evaluator(p.gathered.problem, p.gathered.buffers);
        for (int64_t i = grid_thread_index(); i < p.gathered.count; i += grid_size()) {
            evaluator.gather(i, p.lists);
        }
    }
};

}  // namespace convops::gpu

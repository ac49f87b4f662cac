// Turns a scatter into a gather, for results whose terms go wherever indices or offsets say. A
// sender is one term of the scatter, and a bin is a place in a plane of the result where senders
// land. Each bin gets a linked list of its senders, in the workspace. An element then gathers its
// own terms, in a time that does not grow with its plane.
//
// An evaluator that can do so also has
//     static SenderCounts senders(const Problem&);
//     int64_t bin_of(int64_t sender) const;    // within its plane, or kNowhere
//     static Items gathered_items(const Problem&);
//     void gather(int64_t item, const SenderLists&) const;
#pragma once

#include "core/base/integers.hpp"

namespace convops::generic {

// The end of a list, and the bin of a sender that lands outside its plane.
inline constexpr int32_t kNowhere = -1;

struct SenderCounts {
    int64_t planes;
    int64_t per_plane;
    int64_t bins_per_plane;
    bool need_order;  // whether gather takes each list to be ascending

    constexpr int64_t count() const { return planes * per_plane; }
    constexpr int64_t bins() const { return planes * bins_per_plane; }
};

// The links count senders within their plane.
struct SenderLists {
    constexpr int32_t& first(int64_t plane, int64_t bin) const {
        return links[plane * senders.bins_per_plane + bin];
    }

    constexpr int32_t& next(int64_t plane, int32_t sender) const {
        return links[senders.bins() + plane * senders.per_plane + sender];
    }

    template <class Visit>
    constexpr void for_each(int64_t plane, int64_t bin, Visit visit) const {
        for (int32_t own = first(plane, bin); own != kNowhere; own = next(plane, own)) visit(own);
    }

    SenderCounts senders;
    int32_t* links;  // one for each bin, and then one for each sender
};

}  // namespace convops::generic

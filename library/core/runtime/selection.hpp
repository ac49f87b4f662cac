// Which instances take a problem, and which of them a plan gets.
#pragma once

#include "core/runtime/context.hpp"

namespace convops::core {

struct Candidate {
    const Instance* instance = nullptr;
    Requirements requirements;

    // What the caller must provide: the launch's own, room to pack plain weights, and slack to
    // align a workspace at any address.
    int64_t workspace_bytes(const Options& options) const;
};

enum class Source { kNamed, kDb, kDbNearest, kModel };

inline constexpr std::array kSourceNames = {"named", "db", "db_nearest", "model"};

struct Choice {
    Candidate candidate;
    Source source = Source::kModel;
};

// An empty batch never runs, but its packed weights must serve other batches, and theirs must serve
// it. So its instance is asked about one sample, which this gives. Null for any other problem.
std::unique_ptr<Problem> packing_stand_in(const Problem& problem, const Options& options);

// Whether the instance takes the problem under the options, and if so its requirements. Without a
// device, the answer is for a typical one.
Verdict examine(const Instance& instance, const Problem& problem, const Options& options,
                const Device* device, Requirements& requirements);

// All that take the problem, cheapest first. If there is none, it fails and says why.
std::vector<Candidate> find_candidates(const Context& context, const Problem& problem,
                                       const Options& options);

// A factor of at least 1 on a candidate's estimate. Infinity rules it out.
using Penalty = std::function<double(const Candidate&)>;

// The first of those that is proven, without the work of estimating them all.
std::optional<Candidate> find_cheapest(const Context& context, const Problem& problem,
                                       const Options& options, const Penalty& penalty = {});

Choice select(const Context& context, const Problem& problem, const Options& options);

}  // namespace convops::core

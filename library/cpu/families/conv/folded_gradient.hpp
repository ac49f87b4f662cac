// Backward-data where the padding repeats x. Another family makes the gradient of the padded x in
// the workspace, and each border of that is added to the elements that it repeats.
#pragma once

#include "cpu/data/output_stage.hpp"
#include "cpu/schedule/partition.hpp"

namespace convops::cpu {

class GradientFolder {
public:
    GradientFolder(const Request& request, const Isa& isa);

    // Its result is the padded gradient, in reals and with no epilogue.
    const Problem& padded() const { return padded_; }
    int64_t bytes() const { return round_up(padded_.x.byte_span().size(), kWorkspaceAlignment); }
    double seconds() const;
    void finish(const Buffers& buffers, void* gradient, const Queue& queue) const;

private:
    void fold(const View& sums, Box box) const;

    const Problem& problem_;
    const Isa& isa_;
    CpuHardware cpu_;
    Problem padded_;
    double cycles_;
    Team team_;
};

template <class Inner>
class FoldedGradient {
public:
    using Config = typename Inner::Config;

    static Verdict check(const Request& request, const Config& config) {
        if (request.problem.padding == Padding::kZeros) {
            return refuse("needs padding that repeats the input");
        }
        const GradientFolder folder(request, isa_of(config));
        return Inner::check({folder.padded(), request.options, request.hardware}, config);
    }

    FoldedGradient(const Request& request, const Config& config)
        : folder_(request, isa_of(config)),
          inner_({folder_.padded(), request.options, request.hardware}, config) {}

    Requirements requirements() const {
        Requirements requirements = inner_.requirements();
        requirements.seconds += folder_.seconds();
        requirements.workspace_bytes += folder_.bytes();
        return requirements;
    }

    void make_tables() {
        if constexpr (requires { inner_.make_tables(); }) inner_.make_tables();
    }

    void pack(const void* weights, void* packed, std::byte* workspace, const Queue& queue) const {
        if constexpr (requires { inner_.pack(weights, packed, queue); }) {
            inner_.pack(weights, packed, queue);
        } else {
            inner_.pack(weights, packed, workspace, queue);
        }
    }

    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
        inner_.run({.x = workspace, .w = buffers.w, .y = buffers.y}, workspace + folder_.bytes(),
                   queue);
        folder_.finish(buffers, workspace, queue);
    }

private:
    static const Isa& isa_of(const Config& config) {
        if constexpr (requires { config.kernel; }) {
            return *config.kernel.isa;
        } else {
            return *config.isa;
        }
    }

    GradientFolder folder_;
    Inner inner_;
};

}  // namespace convops::cpu

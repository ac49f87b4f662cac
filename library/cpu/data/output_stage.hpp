// Takes a micro-kernel's sums to the result. Where the kernel can, it applies the epilogue and
// converts as it stores each tile. What it cannot do is done to the box afterwards, from cache.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/data/box_epilogue.hpp"
#include "cpu/data/local_layout.hpp"
#include "cpu/data/staging.hpp"
#include "cpu/kernels/args/conv.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

// A problem's result, with what its epilogue reads.
struct OutputViews : EpilogueOperands {
    OutputViews(const Problem& problem, const Buffers& buffers);

    // Channel g of the new views is channel g * group_size + index of these.
    OutputViews member(Dim dim, int64_t index, int64_t group_size) const;

    // Applies the epilogue to `box` of sums and, unless they are the result itself, stores it.
    void finish(const Isa& isa, const View& sums, const Box& box) const;

    const EpilogueF64* epilogue;  // null if there is nothing to apply
    View result;
};

// How the micro-kernel visits each result.
enum class Visits {
    kPlain,    // it only writes or adds sums, as reals
    kRounded,  // it writes whole sums in any dtype, and applies no epilogue
    kSeveral,  // through a TileStore, and it knows which visit is the last
    kOne,      // through a TileStore, with the whole sum
};

// The part of some results' sums that one call of an indirect GEMM's kernel makes.
struct PartialSum {
    bool is_first = true;
    bool is_last = true;
    // For codes: the source's zero point, and the offsets in a panel, in bytes, of the sums of the
    // weights that the call uses.
    int32_t zero_point = 0;
    std::span<const int64_t> sum_rows;
    const std::byte* ones = nullptr;  // the panel of ones, if the weights may have a zero point
};

// The sums of one box, while they are being made.
class OutputBox {
public:
    const View& sums() const { return sums_; }

    // For the tiles whose first result is at `at`.
    TileStore store(const Coord& at, bool is_first_visit = true, bool is_last_visit = true) const;

    void finish() const;

private:
    friend class OutputStage;

    OutputBox(const Isa& isa, const OutputViews& views, const Box& box)
        : isa_(isa), views_(views), box_(box) {}

    const Isa& isa_;
    const OutputViews& views_;
    Box box_;
    View sums_;
    bool is_fused_ = false;
    bool bias_by_row_ = false;
    const void* epilogue_ = nullptr;  // as a TileStore has it
    RealArray bias_;                  // of the box's first channel
};

class OutputStage {
public:
    // A family that has needs beyond the layout's says whether the result meets them.
    OutputStage(const Isa& isa, const Problem& problem, Dim lanes, Visits visits,
                bool meets_needs = true);

    // Partial sums may lie in the result only as reals, and only if the addend cannot be lying
    // there.
    static bool takes_plain_sums(const Problem& problem, Dim lanes) {
        return problem.result().dtype == real_dtype(problem.dtype()) &&
               is_contiguous(problem.result(), lanes) && !problem.addend.present();
    }

    // A TileStore has no slopes and no scales, and does not write fp8.
    static bool suits_tile_store(const Problem& problem) {
        return !problem.slopes.present() && !is_fp8(problem.dtype());
    }

    bool in_place() const { return in_place_; }
    double cycles() const { return cycles_; }
    void reserve(Scratch& scratch, const Coord& largest);
    OutputBox open(const OutputViews& views, const Box& box, std::byte* scratch) const;

    // A worker's means to write boxes by an indirect GEMM's kernel.
    class Writer {
    public:
        Writer(const OutputStage& stage, const Buffers& buffers, std::byte* scratch)
            : stage_(stage), views_(stage.problem_, buffers), scratch_(scratch) {}

        void open(const Box& box) { box_.emplace(stage_.open(views_, box, scratch_)); }
        void close() const { box_->finish(); }
        const Coord& strides() const { return box_->sums().strides; }

        // The call's first result is at `at`.
        void run(const Kernel<IgemmArgs>& kernel, IgemmArgs& args, const Coord& at,
                 const PartialSum& partial_sum) const {
            args.store = box_->store(at, partial_sum.is_first, partial_sum.is_last);
            kernel.run(args);
        }

    private:
        const OutputStage& stage_;
        OutputViews views_;
        std::byte* scratch_;
        std::optional<OutputBox> box_;
    };

private:
    const Isa& isa_;
    const Problem& problem_;
    Epilogue f32_epilogue_;
    LocalLayout layout_;
    bool in_place_;
    bool is_fused_;
    double cycles_ = 0;
    Scratch::Array<std::byte> sums_;
    Scratch::Reals bias_;
};

}  // namespace convops::cpu

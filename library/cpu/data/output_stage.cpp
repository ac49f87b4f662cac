#include "cpu/data/output_stage.hpp"

#include "cpu/data/staging.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {

OutputViews::OutputViews(const Problem& problem, const Buffers& buffers)
    : epilogue(problem.has_epilogue() ? &problem.epilogue : nullptr),
      result(View::of(problem.result(), buffers.result(problem))) {
    if (problem.adds_bias()) bias = View::of(problem.bias, buffers.bias);
    if (problem.addend.present()) addend = View::of(problem.addend, buffers.addend);
    if (problem.slopes.present()) slopes = View::of(problem.slopes, buffers.slopes);
}

OutputViews OutputViews::member(Dim dim, int64_t index, int64_t group_size) const {
    OutputViews other = *this;
    for (View* view : {&other.result, &other.bias, &other.addend, &other.slopes}) {
        *view = view->member(dim, index, group_size);
    }
    return other;
}

void OutputViews::finish(const Isa& isa, const View& sums, const Box& box) const {
    if (epilogue) apply_epilogue(isa, *epilogue, sums, bias, addend, slopes, box);
    if (sums.data != result.data) unstage(isa, sums, result, box);
}

TileStore OutputBox::store(const Coord& at, bool is_first_visit, bool is_last_visit) const {
    TileStore store{.c = sums_.address(at), .dtype = sums_.dtype, .accumulate = !is_first_visit};
    if (!is_fused_ || !is_last_visit) return store;
    store.epilogue = views_.epilogue;
    if (bias_) store.bias = bias_ + (at[kC] - box_[kC].begin);
    store.bias_by_row = bias_ && bias_by_row_;
    if (views_.addend.data) store.addend = views_.addend.address(at);
    return store;
}

void OutputBox::finish() const {
    if (!is_fused_) return views_.finish(isa_, sums_, box_);
    if (sums_.data != views_.result.data) unstage(isa_, sums_, views_.result, box_);
}

OutputStage::OutputStage(const Isa& isa, const Problem& problem, Dim lanes, Visits visits,
                         bool meets_needs)
    : isa_(isa), layout_{.lanes = lanes} {
    const Tensor& result = problem.result();
    if (problem.slopes.present()) visits = Visits::kPlain;  // a TileStore has no slopes
    if (visits == Visits::kRounded && problem.has_epilogue()) visits = Visits::kPlain;
    const bool has_addend = problem.addend.present();
    const bool takes_results = (visits == Visits::kOne || visits == Visits::kRounded) &&
                               is_contiguous(result, lanes) &&
                               (!has_addend || problem.addend == result);
    in_place_ = meets_needs && (takes_plain_sums(problem, lanes) || takes_results);
    is_fused_ =
        (visits == Visits::kOne || visits == Visits::kSeveral) && (in_place_ || !has_addend);
    if (!in_place_) cycles_ += real(result.size()) * staging_cycles(isa, result, lanes);
    if (!is_fused_ && problem.has_epilogue()) {
        cycles_ += real(result.size()) * kCopyVectorCycles / real(isa.lanes);
    }
}

void OutputStage::reserve(Scratch& scratch, const Coord& largest) {
    if (!in_place_) sums_ = scratch.reserve<std::byte>(layout_.bytes(largest));
    if (is_fused_) bias_ = scratch.reserve<float>(largest[kC]);
}

OutputBox OutputStage::open(const OutputViews& views, const Box& box, std::byte* scratch) const {
    OutputBox output(isa_, views, box);
    output.sums_ = in_place_ ? views.result : layout_.view(sums_.in(scratch), box);
    output.is_fused_ = is_fused_;
    output.bias_by_row_ = layout_.lanes == kW;
    const View& bias = views.bias;
    if (!is_fused_ || !bias.data) return output;
    void* first = bias.address({0, box[kC].begin});
    if (bias.dtype == DType::kF32 && bias.strides[kC] == 1) {
        output.bias_ = static_cast<const float*>(first);
    } else {
        isa_.load({first, bias.dtype, 0, bias.strides[kC]},
                  {bias_.in(scratch), 0, 1, box[kC].size()});
        output.bias_ = bias_.in(scratch);
    }
    return output;
}

}  // namespace convops::cpu

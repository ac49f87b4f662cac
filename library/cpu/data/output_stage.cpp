#include "cpu/data/output_stage.hpp"

#include "cpu/model/cost.hpp"

namespace convops::cpu {

OutputViews::OutputViews(const Problem& problem, const Buffers& buffers)
    : epilogue(problem.has_epilogue() ? &problem.epilogue : nullptr),
      result(View::of(problem.result(), buffers.result(problem))) {
    if (problem.adds_bias()) bias = View::of(problem.bias, buffers.bias);
    if (problem.addend.present()) addend = View::of(problem.addend, buffers.addend);
    if (problem.slopes.present()) slopes = View::of(problem.slopes, buffers.slopes);
    if (problem.scale.present()) scale = View::of(problem.scale, buffers.scale);
    if (problem.addend_scale.present()) addend_scale = *static_cast<float*>(buffers.addend_scale);
    if (problem.output_scale.present()) output_scale = *static_cast<float*>(buffers.output_scale);
}

OutputViews OutputViews::member(Dim dim, int64_t index, int64_t group_size) const {
    OutputViews other = *this;
    for (View* view : {&other.result, &other.scale, &other.bias, &other.addend, &other.slopes}) {
        *view = view->member(dim, index, group_size);
    }
    return other;
}

void OutputViews::finish(const Isa& isa, const View& sums, const Box& box) const {
    if (epilogue) apply_epilogue(isa, *epilogue, sums, *this, box);
    if (sums.data != result.data) unstage(isa, sums, result, box);
}

TileStore OutputBox::store(const Coord& at, bool is_first_visit, bool is_last_visit) const {
    TileStore store{.c = sums_.address(at), .dtype = sums_.dtype, .accumulate = !is_first_visit};
    if (!is_fused_ || !is_last_visit) return store;
    store.epilogue = epilogue_;
    if (bias_.data()) store.bias = (bias_ + (at[kC] - box_[kC].begin)).data();
    store.bias_by_row = store.bias && bias_by_row_;
    if (views_.addend.data) store.addend = views_.addend.address(at);
    return store;
}

void OutputBox::finish() const {
    if (!is_fused_) return views_.finish(isa_, sums_, box_);
    if (sums_.data != views_.result.data) unstage(isa_, sums_, views_.result, box_);
}

OutputStage::OutputStage(const Isa& isa, const Problem& problem, Dim lanes, Visits visits,
                         bool meets_needs)
    : isa_(isa),
      problem_(problem),
      f32_epilogue_(problem.epilogue),
      layout_{.lanes = lanes, .dtype = isa.real_dtype()} {
    const Tensor& result = problem.result();
    if (!suits_tile_store(problem)) visits = Visits::kPlain;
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
    if (is_fused_) bias_ = scratch.reserve_reals(isa_, largest[kC]);
}

OutputBox OutputStage::open(const OutputViews& views, const Box& box, std::byte* scratch) const {
    OutputBox output(isa_, views, box);
    output.sums_ = in_place_ ? views.result : layout_.view(sums_.in(scratch), box);
    output.is_fused_ = is_fused_;
    output.bias_by_row_ = layout_.lanes == kW;
    output.epilogue_ = views.epilogue;
    if (views.epilogue && layout_.dtype == DType::kF32) output.epilogue_ = &f32_epilogue_;
    const View& bias = views.bias;
    if (!is_fused_ || !bias.data) return output;
    void* first = bias.address({0, box[kC].begin});
    if (bias.dtype == layout_.dtype && bias.strides[kC] == 1) {
        output.bias_ = {first, bias.dtype};
    } else {
        isa_.load({first, bias.dtype, 0, bias.strides[kC]},
                  {bias_.in(scratch).data(), 0, 1, box[kC].size()});
        output.bias_ = bias_.in(scratch);
    }
    return output;
}

}  // namespace convops::cpu

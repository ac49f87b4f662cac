// Packed weights are panels of floats or pairs, [panel][tap][the kernel's own order], padded with
// zeros.
#include "cpu/data/staging.hpp"
#include "cpu/families/conv/igemm_conv.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {

void IgemmConv::pack(const void* weights, void* packed, const Queue& queue) const {
    const bool is_small = packing_cycles() < 3 * kForkJoinCycles;
    parallel_items(queue.pool, is_small ? 1 : threads_, panels_, [&](int64_t index) {
        pack_panel(weights, index, static_cast<float*>(packed) + index * panel_floats());
    });
}

void IgemmConv::pack_panel(const void* weights, int64_t index, float* to) const {
    const bool by_element = is(Family::kFewOutputs) || is(Family::kNarrow);
    if (by_element || panel(index).results.size() < width_) std::fill_n(to, panel_floats(), 0.0F);
    by_element ? pack_by_element(weights, index, to) : pack_by_transposing(weights, index, to);
}

void IgemmConv::pack_by_transposing(const void* weights, int64_t index, float* to) const {
    const int64_t group = index / panels_per_group_;
    const int64_t first = index % panels_per_group_ * width_;
    const Box box = Box::whole(problem_.w.dims)
                        .with(kN, {0, group_depth_})
                        .with(kC, {first, first + panel(index).results.size()});
    const Coord strides = {width_, 1, geometry_.tap_index(1, 0, 0) * tap_floats_,
                           geometry_.tap_index(0, 1, 0) * tap_floats_, tap_floats_};
    View from = geometry_.group_weights(problem_.w, weights, group);
    if (config_.paired) from = from.paired(kN, box.with(kC, {0, box[kC].end}).sizes(), alignment_);
    stage(isa(), from, View::local(to, box, strides), box);
}

void IgemmConv::pack_by_element(const void* weights, int64_t index, float* to) const {
    const int64_t lanes = isa().lanes;
    const Range results = panel(index).results;
    const Coord& kernel = problem_.w.dims;
    for (int64_t column = 0; column < results.size(); ++column) {
        const int64_t channel = results.begin + column;
        const int64_t member = channel % geometry_.result_per_group;
        const View from =
            geometry_.group_weights(problem_.w, weights, channel / geometry_.result_per_group);
        for (int64_t k = 0; k < geometry_.source_per_group; ++k) {
            // The two orders are those of the butterfly and dot kernels.
            float* element = is(Family::kNarrow)
                                 ? to + (member ^ k) * lanes + column - member + k
                                 : to + (k / lanes * width_ + column) * lanes + k % lanes;
            for (int64_t d = 0; d < kernel[kD]; ++d) {
                for (int64_t h = 0; h < kernel[kH]; ++h) {
                    const int64_t row = from.offset({k, member, d, h, 0});
                    for (int64_t w = 0; w < kernel[kW]; ++w, element += tap_floats_) {
                        *element = load_element(weights, from.dtype, row + w * from.strides[kW]);
                    }
                }
            }
        }
    }
}

}  // namespace convops::cpu

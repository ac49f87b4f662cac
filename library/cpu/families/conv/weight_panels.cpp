#include "cpu/families/conv/weight_panels.hpp"

#include <cstring>

#include "cpu/data/staging.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {
namespace {

// The buffer, in L1, through which whole filters are transposed.
constexpr int64_t kChunkFloats = 4096;

}  // namespace

WeightPanels::WeightPanels(const Problem& problem, const ConvGeometry& geometry,
                           const IgemmKernel& kernel)
    : problem_(problem),
      geometry_(geometry),
      kernel_(kernel),
      tap_elements_(round_up(geometry.source_per_group, kernel.shape.kr) * kernel.shape.nr),
      per_group_(ceil_div(geometry.result_per_group, kernel.shape.nr)),
      count_(problem.groups * per_group_) {
    if (spans_groups()) count_ = ceil_div(geometry.source.channels(), kernel.shape.nr);
}

Range WeightPanels::results(Range panels) const {
    const int64_t nr = kernel_.shape.nr;
    if (spans_groups() || problem_.groups == 1) {
        return {panels.begin * nr, std::min(panels.end * nr, problem_.result().channels())};
    }
    const auto first_of = [&](int64_t panel) {
        return panel / per_group_ * geometry_.result_per_group + panel % per_group_ * nr;
    };
    return {first_of(panels.begin), first_of(panels.end)};
}

Range WeightPanels::sources(Range panels) const {
    if (spans_groups()) return results(panels);
    if (problem_.groups == 1) return {0, geometry_.source_per_group};
    return {panels.begin / per_group_ * geometry_.source_per_group,
            ceil_div(panels.end, per_group_) * geometry_.source_per_group};
}

int64_t WeightPanels::source_bound(int64_t panels) const {
    if (spans_groups()) return panels * kernel_.shape.nr;
    return std::min(problem_.groups, ceil_div(panels - 1, per_group_) + 1) *
           geometry_.source_per_group;
}

int64_t WeightPanels::end_of_call(int64_t first) const {
    return per_group_ == 1 ? count_ : round_up(first + 1, per_group_);
}

int64_t WeightPanels::columns_per_panel() const {
    return spans_groups() ? kernel_.shape.nr
                          : std::min(kernel_.shape.nr, geometry_.result_per_group);
}

int64_t WeightPanels::sources_per_panel() const {
    if (spans_groups()) return kernel_.shape.nr;
    return per_group_ == 1 ? geometry_.source_per_group : 0;
}

int64_t WeightPanels::format(const Problem& given) const {
    const int64_t kr = spans_groups() ? 1 : kernel_.shape.kr;
    return packed_format_id(
        given, "igemm",
        {static_cast<int64_t>(kernel_.lanes), kernel_.shape.nr, kr, element_bytes()});
}

// The stages write f32 and pairs. Other 16-bit panels are worth having only when packed beforehand.
bool WeightPanels::packs_by_element() const {
    return kernel_.lanes != LaneLayout::kResultChannels ||
           (kernel_.types.b != DType::kF32 && !kernel_.multiplies_pairs());
}

double WeightPanels::packing_cycles() const {
    constexpr double kPackElementCycles = 3;
    if (packs_by_element()) return real(count_ * panel_elements()) * kPackElementCycles;
    return real(bytes()) / real(kernel_.isa->lanes * size_of(DType::kF32)) * kPackVectorCycles;
}

void WeightPanels::pack(const void* weights, int64_t panel, void* to) const {
    if (packs_by_element() || results({panel, panel + 1}).size() < kernel_.shape.nr) {
        std::memset(to, 0, panel_bytes());
    }
    if (packs_by_element()) return pack_by_element(weights, panel, to);
    if (packs_by_chunks()) return pack_by_chunks(weights, panel, static_cast<float*>(to));
    pack_by_transposing(weights, panel, to);
}

// Whether each filter is one run of memory, in which the taps of a channel are too few to fill the
// squares of a transposition.
bool WeightPanels::packs_by_chunks() const {
    const Tensor& w = problem_.w;
    const Coord dense = dense_strides(w.dims, Layout::kChannelsFirst);
    const auto is_dense = [&](Dim dim) { return w.dims[dim] == 1 || w.strides[dim] == dense[dim]; };
    return !geometry_.backward && kernel_.types.b == DType::kF32 && kernel_.shape.kr == 1 &&
           problem_.taps() > 1 && problem_.taps() <= kChunkFloats / kernel_.shape.nr / 2 &&
           std::ranges::all_of(std::array{kC, kD, kH, kW}, is_dense);
}

// Transposes some channels with all their taps as one matrix, then deals its rows out by tap.
void WeightPanels::pack_by_chunks(const void* weights, int64_t panel, float* to) const {
    const int64_t nr = kernel_.shape.nr;
    const int64_t taps = problem_.taps();
    const int64_t columns = results({panel, panel + 1}).size();
    const int64_t fitting = kChunkFloats / (nr * taps);
    const int64_t lanes = kernel_.isa->lanes;
    const int64_t step = fitting < lanes ? fitting : fitting / lanes * lanes;
    const View from = geometry_.group_weights(problem_.w, weights, panel / per_group_);
    alignas(kCacheLineBytes) std::array<float, kChunkFloats> chunk;
    for (int64_t first = 0; first < geometry_.source_per_group; first += step) {
        const int64_t channels = std::min(step, geometry_.source_per_group - first);
        void* const filters = from.address({first, panel % per_group_ * nr});
        kernel_.isa->load({filters, from.dtype, 1, from.strides[kC]},
                          {chunk.data(), nr, channels * taps, columns});
        for (int64_t tap = 0; tap < taps; ++tap) {
            kernel_.isa->load({chunk.data() + tap * nr, DType::kF32, taps * nr, 1},
                              {to + tap * tap_elements_ + first * nr, nr, channels, columns});
        }
    }
}

void WeightPanels::pack_by_transposing(const void* weights, int64_t panel, void* to) const {
    const KernelShape& shape = kernel_.shape;
    const int64_t first = panel % per_group_ * shape.nr;
    const Box box = Box::whole(problem_.w.dims)
                        .with(kN, {0, geometry_.source_per_group})
                        .with(kC, {first, first + results({panel, panel + 1}).size()});
    const Coord strides = {shape.nr, shape.kr, geometry_.tap_index(1, 0, 0) * tap_elements_,
                           geometry_.tap_index(0, 1, 0) * tap_elements_, tap_elements_};
    const View from = geometry_.group_weights(problem_.w, weights, panel / per_group_);
    const View local = View::local(to, box, strides, kernel_.types.b);
    if (kernel_.multiplies_pairs()) return stage_pairs(*kernel_.isa, from, local, box, kN);
    stage(*kernel_.isa, from, local, box);
}

void WeightPanels::pack_by_element(const void* weights, int64_t panel, void* to) const {
    const int64_t nr = kernel_.shape.nr;
    const int64_t kr = kernel_.shape.kr;
    const Range channels = results({panel, panel + 1});
    const Coord& kernel = problem_.w.dims;
    for (int64_t column = 0; column < channels.size(); ++column) {
        const int64_t channel = channels.begin + column;
        const int64_t member = channel % geometry_.result_per_group;
        const View from =
            geometry_.group_weights(problem_.w, weights, channel / geometry_.result_per_group);
        for (int64_t k = 0; k < geometry_.source_per_group; ++k) {
            int64_t place = spans_groups() ? (member ^ k) * nr + column - member + k
                                           : (k / kr * nr + column) * kr + k % kr;
            for (int64_t d = 0; d < kernel[kD]; ++d) {
                for (int64_t h = 0; h < kernel[kH]; ++h) {
                    const int64_t row = from.offset({k, member, d, h, 0});
                    for (int64_t w = 0; w < kernel[kW]; ++w, place += tap_elements_) {
                        const float value =
                            load_element(weights, from.dtype, row + w * from.strides[kW]);
                        store_element(to, kernel_.types.b, place, value);
                    }
                }
            }
        }
    }
}

}  // namespace convops::cpu

// Writes the panels: by vectors where the lanes hold one group's result channels, and else one
// weight at a time.
#include <cassert>
#include <cstring>

#include "cpu/data/staging.hpp"
#include "cpu/families/conv/weight_panels.hpp"
#include "cpu/model/cost.hpp"

namespace convops::cpu {
namespace {

// The buffer, in L1, through which weights pass as reals.
constexpr int64_t kChunkTerms = kFixed16BlockTerms;
constexpr int64_t kChunkFloats = kChunkTerms * kMaxLanes;
using Chunk = std::array<float, kChunkFloats>;

int64_t chunk_reals(const Isa& isa) { return int64_t{sizeof(Chunk)} / isa.real_bytes(); }

bool is_dense_by_filter(const Tensor& w) {
    const Coord dense = dense_strides(w.dims, Layout::kChannelsFirst);
    return std::ranges::all_of(std::array{kC, kD, kH, kW}, [&](Dim dim) {
        return w.dims[dim] == 1 || w.strides[dim] == dense[dim];
    });
}

// Calls visit(tap, d, h, w).
template <class Visit>
void for_each_tap(const Tensor& weights, Visit visit) {
    int64_t tap = 0;
    for_each_row(Box::whole(weights.dims).with(kN, {0, 1}), [&](const Coord& at) {
        for (int64_t w = 0; w < weights.dims[kW]; ++w, ++tap) visit(tap, at[kD], at[kH], w);
    });
}

// As weight_value, for a block of terms by columns.
void load_weights(const Isa& isa, const View& from, const Coord& at, const Block& to) {
    const DType dtype = from.dtype == DType::kU8 ? DType::kS8 : from.dtype;
    isa.load({from.address(at), dtype, from.strides[kN], from.strides[kC]}, to);
    for (int64_t r = 0; r < to.rows && dtype != from.dtype; ++r) {
        for (float& value : std::span(to.data + r * to.pitch, to.columns)) {
            value -= std::copysign(float{kSignBit}, value);  // flips the code's sign bit
        }
    }
}

}  // namespace

WeightPanels::Packing WeightPanels::packing() const {
    const KernelTypes& types = kernel_.types;
    if (kernel_.lanes != LaneLayout::kResultChannels || outputs_ != geometry_.result_per_group ||
        span_taps_ > 1) {
        return Packing::kByElement;
    }
    if (!is_float(types.b) || types.b != types.a) return Packing::kByEncoding;
    // The taps of a channel are too few to fill the squares of a transposition.
    const bool has_short_runs =
        !geometry_.backward && problem_.taps() > 1 &&
        problem_.taps() <= chunk_reals(*kernel_.isa) / kernel_.shape.nr / 2 &&
        is_dense_by_filter(problem_.w);
    return types.b == kernel_.isa->real_dtype() && has_short_runs ? Packing::kByFilters
                                                                  : Packing::kByTransposing;
}

double WeightPanels::packing_cycles() const {
    constexpr double kPackElementCycles = 3;
    const double elements = real(stored_count() * panel_elements());
    if (packing() == Packing::kByElement) return elements * kPackElementCycles;
    const double vectors = elements / real(kernel_.isa->lanes);
    const double word_vectors = vectors / real(word_shape_.kr);
    const double interleaving =
        kernel_.reads.interleaves() ? word_vectors * kTransposeVectorCycles : 0;
    if (packing() != Packing::kByEncoding) return word_vectors * kPackVectorCycles + interleaving;
    const bool gathers = problem_.taps() > 1 && !is_contiguous(problem_.w, kC);
    return vectors * (kPackVectorCycles + 2 * kCopyVectorCycles) + interleaving +
           (gathers ? elements * kGatherElementCycles : 0);
}

void WeightPanels::pack(const void* weights, int64_t panel, void* to) const {
    pack_words(weights, panel, to);
    if (kernel_.reads.interleaves()) interleave_words(to);
}

// Brings a column's two words of each step together.
void WeightPanels::interleave_words(void* panel) const {
    const int64_t nr = kernel_.shape.nr;
    auto* step = static_cast<uint32_t*>(panel);
    std::array<uint32_t, kMaxLanes> firsts;
    assert(nr <= std::ssize(firsts));
    for (const uint32_t* end = step + sums_offset(0) / kWordBytes; step < end; step += 2 * nr) {
        std::copy_n(step, nr, firsts.begin());
        for (int64_t column = 0; column < nr; ++column) {
            step[2 * column] = firsts[column];
            step[2 * column + 1] = step[nr + column];
        }
    }
}

void WeightPanels::pack_words(const void* weights, int64_t panel, void* to) const {
    if (panel == count()) return pack_by_element(nullptr, {0, columns_per_panel()}, to);
    const Range channels = results({panel, panel + 1});
    if (packing() == Packing::kByElement) return pack_by_element(weights, channels, to);

    const bool fills_steps = round_up(depth_, word_shape_.kr) % kernel_.shape.kr == 0;
    if (channels.size() < kernel_.shape.nr || !fills_steps) std::memset(to, 0, panel_bytes());
    const View from = geometry_.group_weights(problem_.w, weights, panel / per_group_)
                          .member(kC, panel % per_group_ * kernel_.shape.nr, 1);
    if (packing() == Packing::kByEncoding) return pack_by_encoding(from, channels.size(), to);
    if (packing() == Packing::kByTransposing) return pack_by_transposing(from, channels.size(), to);
    pack_by_filters(from, channels.size(), {to, kernel_.types.b});
}

// Transposes some channels with all their taps as one matrix, then deals its rows out by tap.
void WeightPanels::pack_by_filters(const View& from, int64_t columns, RealArray to) const {
    const int64_t nr = kernel_.shape.nr;
    const int64_t taps = problem_.taps();
    const int64_t fitting = chunk_reals(*kernel_.isa) / (nr * taps);
    const int64_t lanes = kernel_.isa->lanes;
    const int64_t step = fitting < lanes ? fitting : fitting / lanes * lanes;
    alignas(kCacheLineBytes) std::array<std::byte, sizeof(Chunk)> room;
    const RealArray chunk(room.data(), to.dtype());
    for (int64_t first = 0; first < depth_; first += step) {
        const int64_t channels = std::min(step, depth_ - first);
        kernel_.isa->load({from.address({first}), from.dtype, 1, from.strides[kC]},
                          {chunk.data(), nr, channels * taps, columns});
        for (int64_t tap = 0; tap < taps; ++tap) {
            kernel_.isa->load(
                {(chunk + tap * nr).data(), to.dtype(), taps * nr, 1},
                {(to + (tap * span_elements_ + first * nr)).data(), nr, channels, columns});
        }
    }
}

void WeightPanels::pack_by_transposing(const View& from, int64_t columns, void* to) const {
    const KernelShape& shape = word_shape_;
    const Box box = Box::whole(problem_.w.dims).with(kN, {0, depth_}).with(kC, {0, columns});
    const Coord strides = {shape.nr, shape.kr, geometry_.tap_index(1, 0, 0) * span_elements_,
                           geometry_.tap_index(0, 1, 0) * span_elements_, span_elements_};
    const View local = View::local(to, box, strides, kernel_.types.b);
    if (shape.kr > 1) return stage_pairs(*kernel_.isa, from, local, box, kN);
    stage(*kernel_.isa, from, local, box);
}

// A vector of columns, by some terms of a tap, at a time.
void WeightPanels::pack_by_encoding(const View& from, int64_t columns, void* to) const {
    const Isa& isa = *kernel_.isa;
    const DType dtype = kernel_.types.b;
    const int64_t nr = word_shape_.nr;
    const int64_t kr = word_shape_.kr;
    auto* const panel = static_cast<std::byte*>(to);
    std::fill(panel + sums_offset(0), panel + panel_bytes(), std::byte{});
    alignas(kCacheLineBytes) Chunk chunk;
    for (int64_t column = 0; column < columns; column += isa.lanes) {
        for (int64_t k = 0; k < depth_; k += kChunkTerms) {
            const Block block{chunk.data(), isa.lanes, std::min(kChunkTerms, depth_ - k),
                              std::min(isa.lanes, columns - column)};
            if (block.columns < isa.lanes || block.rows % kr != 0) {
                std::fill_n(chunk.data(), round_up(block.rows, kr) * isa.lanes, 0.0F);
            }
            for_each_tap(problem_.w, [&](int64_t tap, int64_t d, int64_t h, int64_t w) {
                load_weights(isa, from, {k, column, d, h, w}, block);
                const int64_t place =
                    tap * span_elements_ + stored_terms(dtype, k) * nr + column * kr;
                const Matrix words{panel + place * element_bytes(), dtype, nr * kr, kr};
                if (is_float(dtype)) return isa.store(block, words);
                isa.encode_columns(block, words);
                if (!problem_.is_quantized()) return;
                std::array<float, kMaxLanes> sums{};  // exact, for so few codes
                isa.reduce_columns({chunk.data(), DType::kF32, isa.lanes, 1}, block.rows, isa.lanes,
                                   Reduction::kSum, sums.data());
                for (int64_t i = 0; i < block.columns; ++i) add_sum(to, tap, column + i, sums[i]);
            });
        }
    }
}

// Of a result channel's weight for source channel k of its group, in the first tap of a span.
int64_t WeightPanels::place_in_span(int64_t channel, int64_t k) const {
    const int64_t nr = kernel_.shape.nr;
    const int64_t kr = kernel_.shape.kr;
    const int64_t merged = channel % outputs_;
    const int64_t input = merged / geometry_.result_per_group * geometry_.source_per_group + k;
    const int64_t lane = merged / kr;
    switch (kernel_.lanes) {
        case LaneLayout::kGroups:
            return (merged ^ input) * nr + input;
        case LaneLayout::kGroupsOfCodes:
            return panel_place(kernel_.shape, (input / kr ^ lane) * kr + input % kr,
                               merged % kr * (nr / kr) + lane);
        case LaneLayout::kResultChannels:
        case LaneLayout::kSourceChannels:
            break;
    }
    return panel_place(word_shape_, input, merged % nr);
}

void WeightPanels::add_sum(void* panel, int64_t span, int64_t column, double sum) const {
    const auto add = [&](int64_t offset) {
        auto* totals = reinterpret_cast<uint32_t*>(static_cast<std::byte*>(panel) + offset);
        totals[column] += static_cast<int32_t>(sum);  // they wrap
    };
    if (spans() > 1) add(sums_offset(span));
    add(total_offset());
}

void WeightPanels::pack_by_element(const void* weights, Range channels, void* to) const {
    std::memset(to, 0, panel_bytes());
    const int64_t width = geometry_.result_per_group;
    for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
        const View from = geometry_.group_weights(problem_.w, weights, channel / width)
                              .member(kC, channel % width, 1);
        for (int64_t k = 0; k < geometry_.source_per_group; ++k) {
            const int64_t first_place = place_in_span(channel, k);
            for_each_tap(problem_.w, [&](int64_t tap, int64_t d, int64_t h, int64_t w) {
                const bool joins = span_taps_ > 1;
                const int64_t span = joins ? tap / span_taps_ : tap;
                const int64_t place = joins ? place_in_span(channel, w * depth_ + k) : first_place;
                const double value =
                    weight_value(weights, from.dtype, from.offset({k, 0, d, h, w}));
                store_element(to, kernel_.types.b, span * span_elements_ + place, value);
                if (problem_.is_quantized()) add_sum(to, span, channel - channels.begin, value);
            });
        }
    }
}

}  // namespace convops::cpu

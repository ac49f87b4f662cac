// The order of a point's terms, and the weights in that order.
#include "cpu/families/fast/fast_conv.hpp"

namespace convops::cpu {

int64_t FastConv::depth_at(const TilePhase& phase, int64_t point) const {
    const AxisCounts pieces = phase.pieces_at(position_in(phase.points(), point));
    return product_of(pieces) * geometry_.source_per_group;
}

// The pieces that have a product at a point come first there. Any other goes to the last place,
// which the sum then stops short of.
TileOffsets FastConv::piece_offsets(const TilePhase& phase, const AxisCounts& piece,
                                    int64_t point_step, int64_t term_step) const {
    TileOffsets offsets = even_offsets(point_step);
    const int64_t last = product_of(phase.pieces()) - 1;
    for (int64_t point = 0; point < tiling_.points() && last > 0; ++point) {
        const AxisCounts pieces = phase.pieces_at(position_in(phase.points(), point));
        const bool counts = std::ranges::equal(piece, pieces, std::less{});
        const int64_t place =
            counts ? (piece[0] * pieces[1] + piece[1]) * pieces[2] + piece[2] : last;
        offsets[point] += place * geometry_.source_per_group * term_step;
    }
    return offsets;
}

// A piece's taps are staged in its places at the first points, and are transformed from there.
void FastConv::pack_panel(const void* weights, int64_t index, float* to) const {
    const int64_t copy = index / panels_;
    const TilePhase phase = tiling_.phase(copy % tiling_.phase_count());
    const int64_t first = index % panels_ * nr_;
    const Range columns{first, std::min(first + nr_, geometry_.result_per_group)};
    const AxisCounts taps = phase.taps();
    const int64_t step = point_floats();
    const int64_t piece_floats = geometry_.source_per_group * nr_;
    if (columns.size() < nr_) std::fill_n(to, panel_floats(), 0.0F);
    to += balance_floats();

    alignas(kCacheLineBytes) std::array<float, TileTransform::kRoomFloats> room;
    const TileTransform transform(phase, &AxisTransform::weights, room.data());
    for (int64_t i = 0; i < product_of(phase.pieces()); ++i) {
        const AxisCounts piece = position_in(phase.pieces(), i);
        View from = geometry_.group_weights(problem_.w, weights, copy / tiling_.phase_count());
        Box box{{{{0, geometry_.source_per_group}, columns}}};
        for (int a = 0; a < 3; ++a) {
            const TiledPhase& along = phase[a];
            from = from.member(static_cast<Dim>(kD + a),
                               along.weight_first + along.first_tap(piece[a]) * along.weight_step,
                               along.tap_spacing() * along.weight_step);
            box[kD + a] = {0, along.taps_of(piece[a])};
        }
        float* staged = to + i * piece_floats;
        const View local =
            View::local(staged, box, {nr_, 1, taps[1] * taps[2] * step, taps[2] * step, step});
        stage(isa(), from, local, box);
        const TileOffsets points = piece_offsets(phase, piece, step, nr_);
        ImageTiles(taps, {1, 1, 1}, 1, local, box)
            .for_each_part(box.first(), 1, [&](const Coord&, TileSide side, int64_t) {
                side.step = 0;
                transform.run(side, {to, points.data(), 0}, 1, piece_floats);
            });
    }
    for (int64_t point = 0; point < tiling_.points() && uses_add_pipes(); ++point) {
        config_.fast.balance_columns({to + point * step, nr_, depth_at(phase, point), nr_});
    }
}

void FastConv::pack(const void* weights, void* packed, const Queue& queue) const {
    const Team team = team_for(packing_cycles(), partition_.team().size);
    parallel_items(queue.pool, team, copies() * panels_, [&](int64_t index) {
        pack_panel(weights, index, static_cast<float*>(packed) + index * panel_floats());
    });
}

}  // namespace convops::cpu

#include "cpu/data/staging.hpp"

#include <cassert>
#include <cstring>

#include "cpu/data/box_matrices.hpp"
#include "cpu/data/copy_box.hpp"
#include "cpu/data/repeats.hpp"

namespace convops::cpu {

void stage(const Isa& isa, const View& operand, const View& local, const Box& box) {
    assert(local.dtype == isa.real_dtype() || local.dtype == operand.dtype);
    if (local.dtype == DType::kBF16) return stage_pairs(isa, operand, local, box, kC);
    if (local.dtype != isa.real_dtype()) return copy_box(operand, local, box);
    BoxMatrices<2>({&local, &operand}, box)
        .for_each(
            [&](const RealBlock& block, const auto& matrices) { isa.load(matrices[1], block); });
}

void encode(const Isa& isa, const View& operand, const View& local, const Box& box) {
    const int64_t channels = box[kC].size();
    for_each_pixel_run(operand, local, box, [&](const Coord& at, int64_t pixels, Dim step) {
        isa.encode_rows({operand.address(at), operand.dtype, operand.strides[step], 1}, pixels,
                        channels, {local.address(at), local.dtype, local.strides[step], 1});
    });
}

void stage_padded(const Isa& isa, const Problem& problem, const void* x, const View& local,
                  const Box& box) {
    const Box inside = box.within(problem.x.dims);
    const int64_t pitch = local.strides[kW];
    for_each_row(box, [&](const Coord& at) {
        const RealArray row = local.reals(at);
        if (inside[kW].empty() || !inside[kD].contains(at[kD]) || !inside[kH].contains(at[kH])) {
            return row.clear(box[kW].size() * pitch);
        }
        const int64_t before = inside[kW].begin - at[kW];
        const int64_t after = box[kW].end - inside[kW].end;
        if (before > 0) row.clear(before * pitch);
        if (after > 0) (row + (inside[kW].end - at[kW]) * pitch).clear(after * pitch);
    });
    Repeats::of(problem, problem.x)
        .for_each_part(View::of(problem.x, x), inside,
                       [&](const View& from, const Box& part) { stage(isa, from, local, part); });
}

void fill(const Isa& isa, float value, const View& local, const Box& box) {
    if (value != 0 && local.dtype == DType::kF32) return stage(isa, {&value}, local, box);
    if (double wide = value; value != 0 && local.dtype == DType::kF64) {
        return stage(isa, {&wide, DType::kF64}, local, box);
    }
    const auto code = static_cast<int16_t>(value);
    const int64_t size = size_of(local.dtype);
    BoxMatrices<2>({&local, &local}, box)
        .for_each([&](const RealBlock& block, const auto& matrices) {
            for (int64_t r = 0; r < block.rows; ++r) {
                void* row = shifted(matrices[0], r, 0).data;
                if (local.dtype == DType::kS16) {
                    std::fill_n(static_cast<int16_t*>(row), block.columns, code);
                } else {
                    std::memset(row, code, block.columns * size);
                }
            }
        });
}

void fill_around(const Isa& isa, float value, const View& local, Box box, const Box& inside) {
    constexpr int64_t kLongRowFloats = 128;  // shorter ones are quicker to fill whole
    if (inside == box) return;
    if (box[kW].size() * local.strides[kW] < kLongRowFloats || pixel_count(inside.sizes()) == 0) {
        return fill(isa, value, local, box);
    }
    for (const Dim dim : {kD, kH, kW}) {
        for (const Range side :
             {Range{box[dim].begin, inside[dim].begin}, {inside[dim].end, box[dim].end}}) {
            if (!side.empty()) fill(isa, value, local, box.with(dim, side));
        }
        box[dim] = inside[dim];
    }
}

void stage_pairs(const Isa& isa, const View& operand, const View& local, const Box& box, Dim dim) {
    // Both views count pairs along `dim`, from the box's corner.
    const View firsts =
        View{operand.address(box.first()), operand.dtype, operand.strides}.member(dim, 0, 2);
    const auto as_words = [](View view) {
        for (int64_t& stride : view.strides) stride /= 2;
        view.dtype = DType::kF32;
        return view;
    };
    const View words =
        as_words(View{local.address(box.first()), local.dtype, local.strides}.member(dim, 0, 2));
    const auto load = [&](const Box& pairs, std::optional<int64_t> partner) {
        BoxMatrices<2>({&words, &firsts}, pairs)
            .for_each([&](const RealBlock& block, const auto& matrices) {
                isa.load_pairs(
                    matrices[1], partner,
                    {static_cast<float*>(block.data), block.pitch, block.rows, block.columns});
            });
    };
    const int64_t count = box[dim].size();
    const Box pairs = Box::whole(box.sizes()).with(dim, {0, count / 2});
    const bool are_aligned_words =
        operand.strides[dim] == 1 && std::bit_cast<uintptr_t>(firsts.data) % sizeof(float) == 0 &&
        std::ranges::all_of(firsts.strides, [](int64_t stride) { return stride % 2 == 0; });
    if (are_aligned_words) {
        stage(isa, as_words(firsts), words, pairs);
    } else {
        load(pairs, operand.strides[dim]);
    }
    if (count % 2 != 0) load(pairs.with(dim, {count / 2, count / 2 + 1}), std::nullopt);
}

void stage_panels(const Isa& isa, const View& operand, const PanelBuffer& to) {
    const Range channels = to.box[kC];
    // The unused lanes of the last panel are multiplied too. Stale bits there may read as
    // subnormal numbers, on which Intel's processors are many times slower.
    if (channels.size() % to.width != 0) {
        (to.data + channels.size() / to.width * to.step)
            .clear(pixel_count(to.box.sizes()) * to.width);
    }
    if (operand.strides[kC] != 1) {
        for (int64_t i = 0, c = channels.begin; c < channels.end; ++i, c += to.width) {
            stage(isa, operand, to.panel(i),
                  to.box.with(kC, intersect(channels, {c, c + to.width})));
        }
        return;
    }
    RealArray next = to.data;
    for_each_pixel_run(operand, operand, to.box, [&](const Coord& at, int64_t pixels, Dim step) {
        isa.load_panels({operand.address(at), operand.dtype, operand.strides[step], 1},
                        {next.data(), to.width, to.step, pixels, channels.size()});
        next = next + pixels * to.width;
    });
}

void pair_up_panels(const Isa& isa, const PanelBuffer& panels, int64_t pixels) {
    const int64_t floats = pixel_count(panels.box.sizes()) * panels.width;
    for (int64_t i = 0; i * panels.width < panels.box[kC].size(); ++i) {
        isa.pair_up(panels.data.floats() + i * panels.step, floats, pixels * panels.width);
    }
}

void unstage(const Isa& isa, const View& local, const View& operand, const Box& box) {
    BoxMatrices<2>({&local, &operand}, box)
        .for_each(
            [&](const RealBlock& block, const auto& matrices) { isa.store(block, matrices[1]); });
}

}  // namespace convops::cpu

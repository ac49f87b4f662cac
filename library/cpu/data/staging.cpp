#include "cpu/data/staging.hpp"

#include <cassert>
#include <cstring>

#include "cpu/data/copy_box.hpp"
#include "cpu/data/repeats.hpp"

namespace convops::cpu {
namespace {

// A box of several views, reduced to the fewest and largest matrices. The first view is the local
// one: its dimension of stride one makes the columns.
template <size_t kViews>
class Matrices {
public:
    Matrices(const std::array<const View*, kViews>& views, const Box& box) : views_(views) {
        const Coord sizes = box.sizes();
        const Coord& local = views[0]->strides;
        std::array<int, 5> order{};
        int live = 0;
        for (int dim = 0; dim < 5; ++dim) {
            empty_ |= sizes[dim] == 0;
            if (sizes[dim] <= 1) continue;
            int at = live++;
            for (; at > 0 && std::abs(local[order[at - 1]]) > std::abs(local[dim]); --at) {
                order[at] = order[at - 1];
            }
            order[at] = dim;
        }
        // Columns need a local stride of one; without any, each matrix has a single column.
        const auto unit = std::find_if(order.begin(), order.begin() + live,
                                       [&](int dim) { return local[dim] == 1; });
        if (unit == order.begin() + live) {
            count_ = 1;
        } else {
            std::rotate(order.begin(), unit, unit + 1);
        }
        for (int i = 0; i < live; ++i) append(order[i], sizes[order[i]]);

        // Rows along which the operand is contiguous can be transposed in registers.
        for (int i = 2; i < count_; ++i) {
            if (loops_[i].strides[1] == 1) std::swap(loops_[1], loops_[i]);
        }
        for (size_t v = 0; v < kViews; ++v) first_[v] = views[v]->offset(box.first());
    }

    // Calls visit(block, matrices), where the block is matrices[0].
    template <class Visit>
    void for_each(Visit visit) const {
        if (empty_) return;
        for (int64_t k = 0; k < loops_[5].size * loops_[4].size; ++k) {
            for (int64_t j = 0; j < loops_[3].size; ++j) {
                for (int64_t i = 0; i < loops_[2].size; ++i) {
                    std::array<Matrix, kViews> matrices;
                    for (size_t v = 0; v < kViews; ++v) {
                        const int64_t offset = first_[v] + i * loops_[2].strides[v] +
                                               j * loops_[3].strides[v] + outer_offset(k, v);
                        matrices[v] = matrix(v, offset);
                    }
                    visit(RealBlock{matrices[0].data, loops_[1].strides[0], loops_[1].size,
                                    loops_[0].size},
                          matrices);
                }
            }
        }
    }

private:
    struct Loop {
        int64_t size = 1;
        std::array<int64_t, kViews> strides{};
    };

    void append(int dim, int64_t size) {
        Loop loop{size};
        bool continues = count_ > 0 && loops_[count_ - 1].size > 1;
        for (size_t v = 0; v < kViews; ++v) {
            loop.strides[v] = views_[v]->strides[dim];
            continues = continues &&
                        loop.strides[v] == loops_[count_ - 1].strides[v] * loops_[count_ - 1].size;
        }
        if (continues) {
            loops_[count_ - 1].size *= size;
        } else {
            loops_[count_++] = loop;
        }
    }

    int64_t outer_offset(int64_t k, size_t v) const {
        if (k == 0) return 0;
        return k % loops_[4].size * loops_[4].strides[v] +
               k / loops_[4].size * loops_[5].strides[v];
    }

    Matrix matrix(size_t v, int64_t offset) const {
        const View& view = *views_[v];
        void* data =
            view.data ? static_cast<std::byte*>(view.data) + offset * size_of(view.dtype) : nullptr;
        return {data, view.dtype, loops_[1].strides[v], loops_[0].strides[v]};
    }

    std::array<const View*, kViews> views_;
    std::array<Loop, 6> loops_{};  // columns, rows, then the rest
    std::array<int64_t, kViews> first_{};
    int count_ = 0;
    bool empty_ = false;
};

Matrix shifted(Matrix matrix, int64_t rows, int64_t columns) {
    const int64_t offset = rows * matrix.row_stride + columns * matrix.column_stride;
    matrix.data = static_cast<std::byte*>(matrix.data) + offset * size_of(matrix.dtype);
    return matrix;
}

// The epilogue works on pieces, so that its operands fit small buffers on the stack.
constexpr int64_t kPieceBytes = 6144;
using Piece = std::array<std::byte, kPieceBytes>;

// An operand of the epilogue as reals beside `piece`, which is at `row` and `column` of it: where
// it lies if it can be, else in `room`.
RealBlock as_reals(const Isa& isa, const Matrix& operand, int64_t row, int64_t column,
                   const RealBlock& piece, Piece& room) {
    if (!operand.data) return {};
    const Matrix term = shifted(operand, row, column);
    if (term.dtype == isa.real_dtype() && term.column_stride == 1) {
        return {term.data, term.row_stride, piece.rows, piece.columns};
    }
    const bool repeats = term.row_stride == 0;
    const RealBlock block{room.data(), repeats ? 0 : piece.columns, repeats ? 1 : piece.rows,
                          piece.columns};
    isa.load(term, block);
    return block;
}

// `args` has the whole block, which is the first of the matrices.
void finish_in_pieces(const Isa& isa, EpilogueArgs args, const std::array<Matrix, 5>& matrices) {
    const auto& [sums, addend, bias, slopes, scale] = matrices;
    alignas(kCacheLineBytes) std::array<Piece, 4> rooms;
    const RealBlock block = args.block;
    const int64_t fitting = kPieceBytes / isa.real_bytes();
    const int64_t width = std::min(block.columns, fitting / std::min<int64_t>(block.rows, 16));
    const int64_t height = fitting / width;
    for (int64_t r = 0; r < block.rows; r += height) {
        for (int64_t c = 0; c < block.columns; c += width) {
            args.block = {shifted(sums, r, c).data, block.pitch, std::min(height, block.rows - r),
                          std::min(width, block.columns - c)};
            args.scale = as_reals(isa, scale, r, c, args.block, rooms[0]);
            args.bias = as_reals(isa, bias, r, c, args.block, rooms[1]);
            args.addend = as_reals(isa, addend, r, c, args.block, rooms[2]);
            args.slopes = as_reals(isa, slopes, r, c, args.block, rooms[3]);
            isa.apply_epilogue(args);
        }
    }
}

}  // namespace

void stage(const Isa& isa, const View& operand, const View& local, const Box& box) {
    assert(local.dtype == isa.real_dtype() || local.dtype == operand.dtype);
    if (local.dtype == DType::kBF16) return stage_pairs(isa, operand, local, box, kC);
    if (local.dtype != isa.real_dtype()) return copy_box(operand, local, box);
    Matrices<2>({&local, &operand}, box)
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
    Matrices<2>({&local, &local}, box).for_each([&](const RealBlock& block, const auto& matrices) {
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
        Matrices<2>({&words, &firsts}, pairs)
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
    Matrices<2>({&local, &operand}, box)
        .for_each(
            [&](const RealBlock& block, const auto& matrices) { isa.store(block, matrices[1]); });
}

void apply_epilogue(const Isa& isa, const EpilogueF64& epilogue, const View& sums,
                    const EpilogueOperands& operands, const Box& box) {
    Matrices<5>({&sums, &operands.addend, &operands.bias, &operands.slopes, &operands.scale}, box)
        .for_each([&](const RealBlock& block, const auto& matrices) {
            finish_in_pieces(isa,
                             {.block = block,
                              .epilogue = &epilogue,
                              .addend_scale = operands.addend_scale,
                              .output_scale = operands.output_scale},
                             matrices);
        });
}

}  // namespace convops::cpu

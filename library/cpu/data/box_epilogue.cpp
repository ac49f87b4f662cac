#include "cpu/data/box_epilogue.hpp"

#include "cpu/data/box_matrices.hpp"

namespace convops::cpu {
namespace {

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

void apply_epilogue(const Isa& isa, const EpilogueF64& epilogue, const View& sums,
                    const EpilogueOperands& operands, const Box& box) {
    BoxMatrices<5>({&sums, &operands.addend, &operands.bias, &operands.slopes, &operands.scale},
                   box)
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

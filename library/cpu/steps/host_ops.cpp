#include "cpu/steps/host_ops.hpp"

#include <bit>
#include <cstring>

#include "cpu/steps/transfer.hpp"

namespace convops::cpu {
namespace {

StepMatrix operand_matrix(const TileOp& op, const Frame& frame, const Place& place) {
    return matrix_of(frame.bases[place.base], op.operands[place.base], place.pitch, place.step);
}

Block block_at(const TileOp& op, const Frame& frame, const Place& place) {
    const Extent& extent = frame.extents[op.loop];
    return {frame.at(place), place.pitch, extent.rows, extent.columns};
}

template <size_t kBytes>
void copy_column(const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch,
                 int64_t rows) {
#pragma GCC unroll 4
    for (int64_t r = 0; r < rows; ++r) {
        std::memcpy(to + r * to_pitch, from + r * from_pitch, kBytes);
    }
}

double read_double(const std::byte* from) {
    double value = 0;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <Statistic kStatistic>
void merge_groups(const TileOp& op, const Frame& frame) {
    const int64_t lanes = frame.isa->lanes;
    for (int64_t group = 0; group < frame.extents[kRowLoop].columns; ++group) {
        double count = 0;
        double value = 0;  // of kMoments, the mean
        double squares = 0;
        for (int64_t i = 0; i < frame.parts * op.run_length; ++i) {
            const std::byte* totals =
                frame.at<std::byte>(op.arguments[0]) + i / op.run_length * frame.part_bytes;
            const int64_t column = group * op.run_length + i % op.run_length;
            const std::byte* own = totals + totals_offset(column, lanes);
            const double more = read_double(own);
            const double more_count = read_double(totals);
            if constexpr (kStatistic == kMoments) {
                const double share = more_count / (count + more_count);
                squares += read_double(own + lanes * sizeof(double)) +
                           (more - value) * (more - value) * count * share;
                value += (more - value) * share;
            } else if constexpr (kStatistic == kSumStatistic) {
                value += more;
            } else {
                constexpr Function kPick =
                    kStatistic == kMaxStatistic ? Function::kMaximum : Function::kMinimum;
                value = i == 0 ? more : apply(kPick, value, more);
            }
            count += more_count;
        }
        if (kStatistic == kMoments) value = std::max(squares, 0.0);
        frame.at(op.result)[group] = static_cast<float>(op.averages ? value / count : value);
    }
}

}  // namespace

void load_tile(const TileOp& op, const Frame& frame) {
    load_matrix(*frame.isa, operand_matrix(op, frame, op.arguments[0]),
                block_at(op, frame, op.result));
}

void store_tile(const TileOp& op, const Frame& frame) {
    store_matrix(*frame.isa, block_at(op, frame, op.arguments[0]),
                 operand_matrix(op, frame, op.result));
}

void gather_tile(const TileOp& op, const Frame& frame) {
    static constexpr std::array kCopies = {copy_column<1>, copy_column<2>, copy_column<4>,
                                           copy_column<8>, copy_column<16>};
    const Place& from = op.arguments[0];
    const StepOperand& x = op.operands[from.base];
    const Block block = block_at(op, frame, op.result);
    const int64_t size = size_of(x.dtype);
    const int64_t run_bytes = op.run_length * size;
    const auto copy = kCopies[std::countr_zero(static_cast<uint64_t>(run_bytes))];
    alignas(kCacheLineBytes) std::array<std::byte, kMostGatheredFloats * sizeof(float)> unconverted;
    std::byte* to = x.dtype == DType::kF32 ? frame.at<std::byte>(op.result) : unconverted.data();
    for (int64_t i = 0; i * op.run_length < block.columns; ++i) {
        copy(frame.bases[from.base] + op.offsets[i] * size, from.pitch * size, to + i * run_bytes,
             block.columns * size, block.rows);
    }
    if (x.dtype != DType::kF32) load_matrix(*frame.isa, matrix_of(to, x, block.columns, 1), block);
}

std::vector<int64_t> gathered_offsets(const RowProblem& problem, const TileLayout& layout,
                                      int operand) {
    const int64_t run = gathered_run(problem, operand);
    std::vector<int64_t> offsets(layout.columns / run);
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
        offsets[i] = problem.operands[operand].offset(problem.dims, kMaxRank, i * run);
    }
    return offsets;
}

TileKernel finish_groups(Statistic statistic) {
    return std::array{merge_groups<kSumStatistic>, merge_groups<kMaxStatistic>,
                      merge_groups<kMinStatistic>, merge_groups<kMoments>}[statistic];
}

}  // namespace convops::cpu

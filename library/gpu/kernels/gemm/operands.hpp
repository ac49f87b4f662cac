// Where a GEMM's operands lie in global memory. Each address is the sum of a line's part and a
// column's. A thread works out once whichever stays the same from step to step.
#pragma once

#include "gpu/kernels/gemm/shape.hpp"

namespace convops::gpu {

template <class T>
struct Piece {
    const T* data;
    bool valid;  // else it reads as zeros, and `data` leads nowhere
};

// Padding is never stored: a tap that falls on it is not valid.
template <class T>
struct Im2colMatrix {
    struct Part {
        int64_t offset;
        int d;
        int h;
        int w;
    };
    using Line = Part;
    using Column = Part;

    static constexpr int kOutside = -(1 << 30);

    CONVOPS_DEVICE Line line(int pixel) const {
        const Raster::Point at = phase.pixels.point(pixel);
        const int d = phase.source_first[0] + at.d * p.source_step[0];
        const int h = phase.source_first[1] + at.h * p.source_step[1];
        const int w = phase.source_first[2] + at.w * p.source_step[2];
        return {p.source.offset(at.outer, 0, d, h, w), pixel < phase.pixel_count ? d : kOutside, h,
                w};
    }

    CONVOPS_DEVICE Column column(int index) const {
        const auto [tap, channel] = p.tap_channels.split(index);
        const Raster::Point at = phase.taps.point(tap);
        const int d = at.d * p.tap_step[0];
        const int h = at.h * p.tap_step[1];
        const int w = at.w * p.tap_step[2];
        return {p.source.offset(0, 0, d, h, w) + group * p.group_channels + channel,
                index < phase.im2col_width ? d : kOutside, h, w};
    }

    CONVOPS_DEVICE Piece<T> piece(const Line& line, const Column& column) const {
        return {static_cast<const T*>(p.source.data) + (line.offset + column.offset),
                is_within(line.d + column.d, p.source_size[0]) &&
                    is_within(line.h + column.h, p.source_size[1]) &&
                    is_within(line.w + column.w, p.source_size[2])};
    }

    const GemmParams& p;
    const GemmPhase& phase;
    int group;
};

// The weights, of which a phase takes its own taps, or in the weight gradient y.
template <class T, bool kIsY>
struct PlainMatrix {
    struct Part {
        int64_t offset;
        bool valid;
    };
    using Line = Part;
    using Column = Part;

    CONVOPS_DEVICE Line line(int index) const {
        if constexpr (kIsY) return {index * p.matrix_pitch, index < phase.pixel_count};
        return {(group * p.matrix_channels + index) * p.matrix_pitch, index < p.matrix_channels};
    }

    CONVOPS_DEVICE Column column(int index) const {
        if constexpr (kIsY) return {group * p.matrix_channels + index, index < p.matrix_channels};
        const auto [tap, channel] = p.tap_channels.split(index);
        const Raster::Point at = phase.taps.point(tap);
        return {phase.weight_first + at.d * p.weight_step[0] + at.h * p.weight_step[1] +
                    at.w * p.weight_step[2] + channel,
                index < phase.im2col_width};
    }

    CONVOPS_DEVICE Piece<T> piece(const Line& line, const Column& column) const {
        return {static_cast<const T*>(p.matrix) + (line.offset + column.offset),
                line.valid && column.valid};
    }

    const GemmParams& p;
    const GemmPhase& phase;
    int group;
};

// A thread's share of one operand of each step. Neighbouring threads take neighbouring pieces.
template <class Shape, class Staged, class Source>
class OperandLoader {
    using Tile = typename Staged::Tile;
    static constexpr int kPieceColumns = Shape::kLoadBytes / Tile::kElementBytes;
    static constexpr int kThreads = Shape::kWarps * Shape::kLanes;
    // The columns that the threads cover at once: a slab, or more if that has too few pieces.
    static constexpr int kSpan =
        std::max(Tile::kSlabColumns, kThreads* kPieceColumns / Tile::kLines);
    static constexpr int kPiecesPerLine = kSpan / kPieceColumns;
    static constexpr int kLineStep = kThreads / kPiecesPerLine;
    static constexpr int kLines = Tile::kLines / kLineStep;
    static constexpr int kSpans = Tile::kSlabs * Tile::kSlabColumns / kSpan;
    static_assert(kSpans > 0 && kLineStep % 8 == 0, "the threads must share the tile evenly");

public:
    static constexpr int kPieces = kLines * kSpans;

    CONVOPS_DEVICE OperandLoader(const Source& source, int first_position) : source_(source) {
        Shape::kGradient ? seek_columns(first_position) : seek_lines(first_position);
    }

    CONVOPS_DEVICE void seek(int k) { Shape::kGradient ? seek_lines(k) : seek_columns(k); }

    CONVOPS_DEVICE auto piece(int i) const {
        return source_.piece(lines_[i % kLines], columns_[i / kLines]);
    }

    // Its place in a stage.
    CONVOPS_DEVICE static int place(int i) {
        return Staged::kStart + Tile::moved(Tile::at(own_line(), own_column()),
                                            i % kLines * kLineStep, i / kLines * kSpan);
    }

private:
    CONVOPS_DEVICE static int own_line() {
        return static_cast<unsigned>(thread_index()) / kPiecesPerLine;
    }

    CONVOPS_DEVICE static int own_column() {
        return static_cast<unsigned>(thread_index()) % kPiecesPerLine * kPieceColumns;
    }

    CONVOPS_DEVICE void seek_lines(int first) {
        CONVOPS_UNROLL
        for (int i = 0; i < kLines; ++i) {
            lines_[i] = source_.line(first + own_line() + i * kLineStep);
        }
    }

    CONVOPS_DEVICE void seek_columns(int first) {
        CONVOPS_UNROLL
        for (int i = 0; i < kSpans; ++i) {
            columns_[i] = source_.column(first + own_column() + i * kSpan);
        }
    }

    Source source_;
    std::array<typename Source::Line, kLines> lines_{};
    std::array<typename Source::Column, kSpans> columns_{};
};

// Both operands of a task, a step at a time.
template <class Shape>
class StepLoader {
    using T = typename Shape::Element;
    using Matrix = PlainMatrix<T, Shape::kGradient>;
    using LoaderA = OperandLoader<Shape, typename Shape::A,
                                  std::conditional_t<Shape::kGradient, Matrix, Im2colMatrix<T>>>;
    using LoaderB = OperandLoader<Shape, typename Shape::B,
                                  std::conditional_t<Shape::kGradient, Im2colMatrix<T>, Matrix>>;

public:
    static constexpr int kPieces = LoaderA::kPieces + LoaderB::kPieces;

    CONVOPS_DEVICE StepLoader(const GemmParams& p, const GemmPhase& phase,
                              const GemmTask<Shape>& task)
        : a_({p, phase, task.group}, task.row),
          b_({p, phase, task.group}, task.column),
          k_(task.first_k) {}

    CONVOPS_DEVICE void advance() {
        a_.seek(k_);
        b_.seek(k_);
        k_ += Shape::kK;
    }

    CONVOPS_DEVICE Piece<T> piece(int i) const {
        return i < LoaderA::kPieces ? a_.piece(i) : b_.piece(i - LoaderA::kPieces);
    }

    CONVOPS_DEVICE static int place(int i) {
        return i < LoaderA::kPieces ? LoaderA::place(i) : LoaderB::place(i - LoaderA::kPieces);
    }

private:
    LoaderA a_;
    LoaderB b_;
    int k_;
};

}  // namespace convops::gpu

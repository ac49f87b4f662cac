// Elementwise steps between 8-bit tensors that need no block of floats: tables, copies, and the
// sums and products of residual and squeeze-and-excite blocks.
#include <cstring>

#include "cpu/graph/launches.hpp"

namespace convops::cpu {
namespace {

// This many codes take about as long as one float does in the other steps.
constexpr int64_t kCodesPerFloat = 4;

// Some rows and columns of one plane of each operand: the result, then the inputs.
struct Piece {
    std::array<NodeMatrix, 3> matrices;
    int64_t rows;
    int64_t columns;
};

// Gives each worker its share of the rows, or of the columns if the rows are too few.
template <class Kernel>
class CodesLaunch final : public NodeLaunch {
public:
    CodesLaunch(const ElementwiseProblem& problem, int64_t threads, Kernel kernel)
        : problem_(problem), kernel_(kernel) {
        for (int i = 0; i <= kRowAxis; ++i) rows_ *= problem.dims[i];
        workers_ = workers_for(rows_ * problem.dims[kColumnAxis] / kCodesPerFloat, threads);
    }

    void run(const NodeBuffers& buffers, std::byte*, const Queue& queue) const override {
        parallel_for(queue.pool, workers_, [&](int64_t worker) {
            constexpr int64_t kLeastRows = 4;  // for each worker, so that the shares are near even
            const int64_t columns = problem_.dims[kColumnAxis];
            if (rows_ >= kLeastRows * workers_) {
                return run_share(buffers, even_share(rows_, workers_, worker), {0, columns});
            }
            const Range lines = even_share(ceil_div(columns, kCacheLineBytes), workers_, worker);
            run_share(
                buffers, {0, rows_},
                {lines.begin * kCacheLineBytes, std::min(lines.end * kCacheLineBytes, columns)});
        });
    }

private:
    void run_share(const NodeBuffers& buffers, Range rows, Range columns) const {
        const int64_t plane_rows = problem_.dims[kRowAxis];
        for (int64_t row = rows.begin; row < rows.end && !columns.empty();) {
            Piece piece{
                {}, std::min(rows.end - row, plane_rows - row % plane_rows), columns.size()};
            for (size_t i = 0; i < piece.matrices.size() && buffers[i]; ++i) {
                const NodeOperand& operand = problem_.operands[i];
                const int64_t offset = operand.offset(problem_.dims, kColumnAxis, row) +
                                       columns.begin * operand.strides[kColumnAxis];
                piece.matrices[i] = matrix_at(buffers[i], operand, offset, kRowAxis, kColumnAxis);
            }
            kernel_(piece);
            row += piece.rows;
        }
    }

    ElementwiseProblem problem_;
    Kernel kernel_;
    int64_t rows_ = 1;
    int64_t workers_ = 0;
};

template <class Kernel>
std::unique_ptr<NodeLaunch> make_launch(const ElementwiseProblem& problem, int64_t threads,
                                        Kernel kernel) {
    return std::make_unique<CodesLaunch<Kernel>>(problem, threads, kernel);
}

uint8_t* row_of(const Matrix& matrix, int64_t row) {
    return static_cast<uint8_t*>(matrix.data) + row * matrix.row_stride;
}

void copy_rows(const Piece& piece) {
    for (int64_t r = 0; r < piece.rows; ++r) {
        std::memcpy(row_of(piece.matrices[0], r), row_of(piece.matrices[1], r), piece.columns);
    }
}

void look_up(const Isa& isa, const Piece& piece) {
    const auto& [result, x, table] = piece.matrices;
    const uint8_t* entries = row_of(table, 0);
    if (result.column_stride == 1 && x.column_stride == 1) {
        return isa.graph->codes->look_up({x, result, piece.rows, piece.columns, entries});
    }
    for (int64_t r = 0; r < piece.rows; ++r) {
        const uint8_t* from = row_of(x, r);
        uint8_t* to = row_of(result, r);
        for (int64_t c = 0; c < piece.columns; ++c) {
            to[c * result.column_stride] = entries[from[c * x.column_stride]];
        }
    }
}

// All but the matrices, if the ops are one sum or product and at most a clamp.
std::optional<CombineArgs> as_combination(const ElementwiseProblem& problem) {
    const ElementOp& op = problem.ops[0];
    if (problem.op_count > 2 || !op.is_arithmetic() || op.function == Function::kDivide) return {};
    const NodeOperand& result = problem.operands[0];
    const auto [unit, zero_point] = result.quantization;
    CombineArgs args{};
    args.multiplies = op.function == Function::kMultiply;
    args.a_factor = problem.operands[1].quantization.scale / unit;
    args.b_factor = problem.operands[2].quantization.scale / unit;
    if (args.multiplies) args.a_factor *= problem.operands[2].quantization.scale;
    if (op.function == Function::kSubtract) (op.reversed ? args.a_factor : args.b_factor) *= -1;
    constexpr float kMaxFactor = 0x1p100F;  // so that no term overflows
    if (!(std::abs(args.a_factor) + std::abs(args.b_factor) < kMaxFactor)) return {};

    float low = -INFINITY;
    float high = INFINITY;
    if (problem.op_count == 2) {
        const Epilogue& epilogue = problem.ops[1].epilogue;
        if (epilogue.activation != Activation::kRelu && epilogue.activation != Activation::kClamp) {
            return {};
        }
        low = epilogue.activate(low);
        high = epilogue.activate(high);
    }
    args.low = static_cast<float>(result.quantization.to_code(low, result.dtype) - zero_point);
    args.high = static_cast<float>(result.quantization.to_code(high, result.dtype) - zero_point);
    return args;
}

}  // namespace

std::unique_ptr<NodeLaunch> prepare_on_codes(const Isa& isa, const ElementwiseProblem& problem,
                                             int64_t threads) {
    if (problem.is_lookup()) {
        return make_launch(problem, threads, [&isa](const Piece& piece) { look_up(isa, piece); });
    }
    const auto has_adjacent_codes = [&](size_t i) {
        return is_int8(problem.operands[i].dtype) && problem.operands[i].strides[kColumnAxis] == 1;
    };
    if (!has_adjacent_codes(0) || !has_adjacent_codes(1)) return nullptr;
    if (problem.op_count == 0) {
        const bool is_same = problem.operands[0].dtype == problem.operands[1].dtype &&
                             problem.operands[0].quantization == problem.operands[1].quantization;
        return is_same ? make_launch(problem, threads, copy_rows) : nullptr;
    }
    const std::optional<CombineArgs> combination = as_combination(problem);
    if (!combination || !has_adjacent_codes(2)) return nullptr;
    return make_launch(problem, threads, [&isa, given = *combination](const Piece& piece) {
        CombineArgs args = given;
        args.result = piece.matrices[0];
        args.a = piece.matrices[1];
        args.b = piece.matrices[2];
        args.rows = piece.rows;
        args.columns = piece.columns;
        isa.graph->codes->combine(args);
    });
}

}  // namespace convops::cpu

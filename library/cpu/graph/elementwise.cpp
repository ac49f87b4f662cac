// Chains of elementwise ops, and copies. The ops run one after another on each block.
#include "cpu/graph/launches.hpp"

namespace convops::cpu {
namespace {

// The width of a block that is transposed: both of its sides then move whole cache lines.
constexpr int64_t kTransposedColumns = 64;

class ElementwiseLaunch final : public NodeLaunch {
public:
    ElementwiseLaunch(const Isa& isa, const ElementwiseProblem& problem, int64_t threads)
        : isa_(isa), problem_(problem) {
        const bool transposes = choose_row_axis();
        const Dims& dims = problem_.dims;
        block_columns_ =
            std::min(dims[kColumnAxis], transposes ? kTransposedColumns : kBlockFloats);
        pitch_ = round_up(block_columns_, kMaxLanes);
        block_rows_ = std::min(dims[kRowAxis], kBlockFloats / pitch_);
        column_blocks_ = ceil_div(dims[kColumnAxis], block_columns_);
        row_blocks_ = ceil_div(dims[kRowAxis], block_rows_);
        int64_t planes = 1;
        for (int i = 0; i < kRowAxis; ++i) planes *= dims[i];
        blocks_ = planes * row_blocks_ * column_blocks_;
        workers_ =
            std::min(blocks_, workers_for(planes * dims[kRowAxis] * dims[kColumnAxis], threads));
    }

    void run(const NodeBuffers& buffers, std::byte*, const Queue& queue) const override {
        parallel_for(queue.pool, workers_, [&](int64_t worker) {
            alignas(kCacheLineBytes) std::array<float, 2 * kBlockFloats> staging;
            const Range share = even_share(blocks_, workers_, worker);
            for (int64_t i = share.begin; i < share.end; ++i) run_block(buffers, i, staging.data());
        });
    }

private:
    // Makes the rows the axis along which an input is adjacent, if that is not the columns.
    bool choose_row_axis() {
        for (const NodeOperand& operand : problem_.operands) {
            if (std::abs(operand.strides[kColumnAxis]) <= 1) continue;
            const auto axis = std::ranges::find(operand.strides, 1) - operand.strides.begin();
            if (axis == kMaxRank) continue;
            std::swap(problem_.dims[axis], problem_.dims[kRowAxis]);
            for (NodeOperand& each : problem_.operands) {
                std::swap(each.strides[axis], each.strides[kRowAxis]);
            }
            return true;
        }
        return false;
    }

    void run_block(const NodeBuffers& buffers, int64_t index, float* staging) const {
        const Dims& dims = problem_.dims;
        const int64_t column = index % column_blocks_ * block_columns_;
        const int64_t row = index / column_blocks_ % row_blocks_ * block_rows_;
        const int64_t plane = index / column_blocks_ / row_blocks_;
        const auto matrix = [&](size_t i) {
            const NodeOperand& operand = problem_.operands[i];
            const int64_t offset = operand.offset(dims, kRowAxis, plane) +
                                   row * operand.strides[kRowAxis] +
                                   column * operand.strides[kColumnAxis];
            return matrix_at(buffers[i], operand, offset, kRowAxis, kColumnAxis);
        };
        const Block block{staging, pitch_, std::min(block_rows_, dims[kRowAxis] - row),
                          std::min(block_columns_, dims[kColumnAxis] - column)};
        const Block other{staging + kBlockFloats, pitch_, block.rows, block.columns};

        write_block(isa_, matrix(0), block, [&](const Block& result) {
            const Rows in_result{result.data, result.pitch};
            const bool starts_in_place =
                problem_.op_count == 0 || problem_.ops[0].function == Function::kActivation;
            Rows x = in_result;
            if (!starts_in_place) {
                x = read_input(matrix(1), result);
            } else if (buffers[1] != buffers[0] || !is_plain(matrix(0))) {
                load_block(isa_, matrix(1), result);
            }
            size_t next_input = 2;
            for (const ElementOp& op : std::span(problem_.ops).first(problem_.op_count)) {
                apply(op, x, op.is_binary() ? read_input(matrix(next_input++), other) : x, result);
                x = in_result;
            }
        });
    }

    Rows read_input(const NodeMatrix& from, const Block& staging) const {
        if (from.dtype == DType::kF32 && from.column_stride == 0) {
            return {static_cast<const float*>(from.data), from.row_stride, 0};
        }
        return read_rows(isa_, from, staging);
    }

    // An activation finds its input in the result.
    void apply(const ElementOp& op, const Rows& x, const Rows& other, const Block& result) const {
        if (op.function == Function::kActivation) {
            return isa_.apply_epilogue({.block = result, .epilogue = &op.epilogue});
        }
        isa_.graph->arithmetic({&op, op.reversed ? other : x, op.reversed ? x : other, result});
    }

    const Isa& isa_;
    ElementwiseProblem problem_;
    int64_t block_rows_ = 0;
    int64_t block_columns_ = 0;
    int64_t pitch_ = 0;
    int64_t row_blocks_ = 0;
    int64_t column_blocks_ = 0;
    int64_t blocks_ = 0;
    int64_t workers_ = 0;
};

}  // namespace

std::unique_ptr<NodeLaunch> prepare_node(const Isa& isa, const ElementwiseProblem& problem,
                                         int64_t threads) {
    if (auto launch = prepare_on_codes(isa, problem, threads)) return launch;
    return std::make_unique<ElementwiseLaunch>(isa, problem, threads);
}

}  // namespace convops::cpu

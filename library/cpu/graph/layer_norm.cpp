// Layer norm, on blocks of whole rows.
#include "cpu/graph/launches.hpp"

namespace convops::cpu {
namespace {

class LayerNormLaunch final : public NodeLaunch {
public:
    LayerNormLaunch(const Isa& isa, const LayerNormProblem& problem, int64_t threads)
        : isa_(isa), problem_(problem), pitch_(round_up(problem.dims[kColumnAxis], kMaxLanes)) {
        for (int i = 0; i <= kRowAxis; ++i) rows_ *= problem.dims[i];
        // A transposition takes as many rows as a vector has lanes.
        block_rows_ =
            std::min(problem.dims[kRowAxis], round_up(ceil_div(kBlockFloats, pitch_), kMaxLanes));
        workers_ = std::min(rows_, workers_for(rows_ * problem.dims[kColumnAxis], threads));
    }

    int64_t workspace_bytes() const override {
        return workers_ * block_rows_ * pitch_ * size_of(DType::kF32);
    }

    void run(const NodeBuffers& buffers, std::byte* workspace, const Queue& queue) const override {
        parallel_for(queue.pool, workers_, [&](int64_t worker) {
            float* staging = reinterpret_cast<float*>(workspace) + worker * block_rows_ * pitch_;
            const Range share = even_share(rows_, workers_, worker);
            const int64_t plane_rows = problem_.dims[kRowAxis];
            for (int64_t row = share.begin; row < share.end;) {
                const int64_t rows =
                    std::min({block_rows_, share.end - row, plane_rows - row % plane_rows});
                run_block(buffers, row, {staging, pitch_, rows, problem_.dims[kColumnAxis]});
                row += rows;
            }
        });
    }

private:
    void run_block(const NodeBuffers& buffers, int64_t row, const Block& staging) const {
        const auto matrix = [&](void* data, const NodeOperand& operand) {
            return matrix_at(data, operand, operand.offset(problem_.dims, kColumnAxis, row),
                             kRowAxis, kColumnAxis);
        };
        write_block(isa_, matrix(buffers[0], problem_.result), staging, [&](const Block& result) {
            isa_.graph->layer_norm({read_rows(isa_, matrix(buffers[1], problem_.x), staging),
                                    result, static_cast<const float*>(buffers[2]),
                                    static_cast<const float*>(buffers[3]), problem_.epsilon});
        });
    }

    const Isa& isa_;
    LayerNormProblem problem_;
    int64_t pitch_;
    int64_t rows_ = 1;
    int64_t block_rows_ = 0;
    int64_t workers_ = 0;
};

}  // namespace

std::unique_ptr<NodeLaunch> prepare_node(const Isa& isa, const LayerNormProblem& problem,
                                         int64_t threads) {
    return std::make_unique<LayerNormLaunch>(isa, problem, threads);
}

}  // namespace convops::cpu

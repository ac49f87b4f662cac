#include "gpu/families/layout/padding_modes.hpp"

#include "gpu/families/layout/layout_copy.hpp"
#include "gpu/families/layout/padded_copy.hpp"
#include "gpu/families/reduce/padding_fold.hpp"

namespace convops::gpu {
namespace {

int64_t padded_size(const Axis& axis) { return PaddedCopy::Dimension::along(axis).padded_size(); }

// The problem on the copy of x. The fold takes over its epilogue.
Problem padded_problem(Problem problem) {
    for (int a = 0; a < 3; ++a) {
        Axis& axis = problem.axes[a];
        axis.in = padded_size(axis);
        axis.pad = 0;
        axis.pad_end = axis.overhang();
        problem.x.dims[2 + a] = axis.in;
    }
    problem.x = LayoutCopy::channels_last(problem.x);
    problem.padding = Padding::kZeros;
    if (problem.writes_x()) {
        problem.x.dtype = DType::kF32;
        problem.epilogue = {};
        problem.addend = {};
    }
    return problem;
}

int64_t copy_bytes(const Problem& padded) {
    return round_up(padded.x.size() * size_of(padded.x.dtype), kWorkspaceAlignment);
}

// What the copy, or the fold, needs.
Verdict check_padding(const Request& request) {
    const Problem& problem = request.problem;
    if (problem.batch() == 0) return refuse("needs a batch that is not empty");
    if (const Verdict verdict = check_positions(problem); !verdict) return verdict;
    double pixels = real(problem.batch());
    for (const Axis& axis : problem.axes) pixels *= real(padded_size(axis));
    if (pixels > kMaxIndex) return refuse("needs at most {} pixels, with their padding", kMaxIndex);
    return problem.writes_x() ? check_fusion_dtypes(problem)
                              : check_threads(PaddedCopy::with_repeats(request).threads());
}

InstanceId versatile(InstanceId id) {
    id.is_versatile = true;
    return id;
}

class PaddingModes final : public GpuInstance {
public:
    explicit PaddingModes(std::unique_ptr<GpuInstance> inner)
        : GpuInstance(versatile(inner->id())), inner_(std::move(inner)) {}

    Verdict check(const Request& request, Requirements& requirements) const override {
        const Problem& problem = request.problem;
        if (problem.padding == Padding::kZeros) return inner_->check(request, requirements);
        if (const Verdict verdict = check_padding(request); !verdict) return verdict;
        const Problem padded = padded_problem(problem);
        const Verdict verdict =
            inner_->check({padded, request.options, request.hardware}, requirements);
        if (!verdict) return verdict;

        requirements.workspace_bytes += copy_bytes(padded);
        requirements.seconds +=
            problem.writes_x() ? PaddingFold(request, padded.x).seconds()
                               : PaddedCopy::with_repeats(request).seconds(request.hardware.gpu);
        return accept();
    }

    void list(const Request& request, const Launches& launches) const override {
        const Problem& problem = request.problem;
        if (problem.padding == Padding::kZeros) return inner_->list(request, launches);
        const Problem padded = padded_problem(problem);
        if (!problem.writes_x()) {
            PaddedCopy::with_repeats(request).list(&Buffers::x, launches);
        }
        inner_->list({padded, request.options, request.hardware},
                     launches.with_copy(&Buffers::x, copy_bytes(padded)));
        if (problem.writes_x()) PaddingFold(request, padded.x).list(launches);
    }

    void list_packing(const Request& request, const Launches& launches) const override {
        const Problem& problem = request.problem;
        if (problem.padding == Padding::kZeros) return inner_->list_packing(request, launches);
        inner_->list_packing({padded_problem(problem), request.options, request.hardware},
                             launches);
    }

private:
    std::unique_ptr<GpuInstance> inner_;
};

}  // namespace

std::unique_ptr<GpuInstance> with_padding_modes(std::unique_ptr<GpuInstance> instance) {
    return std::make_unique<PaddingModes>(std::move(instance));
}

}  // namespace convops::gpu

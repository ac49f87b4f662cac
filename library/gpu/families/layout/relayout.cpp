#include "gpu/families/layout/relayout.hpp"

#include "gpu/families/layout/layout_copy.hpp"

namespace convops::gpu {
namespace {

bool is_staged(const Problem& problem, const Slot& slot) {
    const bool is_like_activations =
        slot.tensor == &Problem::x || slot.tensor == &Problem::y ||
        slot.tensor == &Problem::indices ||
        (slot.tensor == &Problem::addend && problem.kind != Kind::kConvBwdWeight);
    const Tensor& tensor = problem.*slot.tensor;
    return is_like_activations && tensor.present() && !tensor.is_channels_last();
}

Problem staged_problem(const Problem& problem) {
    Problem staged = problem;
    for (const Slot& slot : kSlots) {
        if (is_staged(problem, slot)) {
            staged.*slot.tensor = LayoutCopy::channels_last(problem.*slot.tensor);
        }
    }
    return staged;
}

// The copies follow each other from the start of the workspace.
struct Copy {
    LayoutCopy copy;
    void* Buffers::* buffer;
    int64_t bytes;
    bool written;
};

std::vector<Copy> copies_of(const Request& request) {
    std::vector<Copy> copies;
    for (const Slot& slot : kSlots) {
        if (!is_staged(request.problem, slot)) continue;
        const Tensor& tensor = request.problem.*slot.tensor;
        const bool written = slot.is_written(request.problem);
        const auto way =
            written ? LayoutCopy::Way::kFromChannelsLast : LayoutCopy::Way::kToChannelsLast;
        const int64_t bytes = round_up(tensor.size() * size_of(tensor.dtype), kWorkspaceAlignment);
        copies.push_back({{tensor, way, request.options}, slot.buffer, bytes, written});
    }
    return copies;
}

InstanceId relayout_id(InstanceId id) {
    id.layout = Layout::kDefault;
    id.variant += "_relayout";
    return id;
}

class Relayout final : public GpuInstance {
public:
    explicit Relayout(const GpuInstance& inner)
        : GpuInstance(relayout_id(inner.id())), inner_(inner) {}

    Verdict check(const Request& request, Requirements& requirements) const override {
        bool stages_any = false;
        for (const Slot& slot : kSlots) {
            if (!is_staged(request.problem, slot)) continue;
            if (!LayoutCopy::can_copy(request.problem.*slot.tensor)) {
                return refuse("needs indices in dense planes");
            }
            stages_any = true;
        }
        if (!stages_any) return refuse("needs an operand that is not channels-last");
        const Problem staged = staged_problem(request.problem);
        const Verdict verdict =
            inner_.check({staged, request.options, request.hardware}, requirements);
        if (!verdict) return verdict;

        for (const Copy& copy : copies_of(request)) {
            requirements.workspace_bytes += copy.bytes;
            requirements.seconds += copy.copy.seconds(request.hardware.gpu);
        }
        return accept();
    }

    void list(const Request& request, const Launches& launches) const override {
        list_within(copies_of(request), request, launches);
    }

    void list_packing(const Request& request, const Launches& launches) const override {
        inner_.list_packing({staged_problem(request.problem), request.options, request.hardware},
                            launches);
    }

private:
    // Each copy comes before the launches that see it, or after them if they write it.
    void list_within(std::span<const Copy> copies, const Request& request,
                     const Launches& launches) const {
        if (copies.empty()) {
            inner_.list({staged_problem(request.problem), request.options, request.hardware},
                        launches);
            return;
        }
        const Copy& outer = copies.front();
        if (!outer.written) outer.copy.list(outer.buffer, request.hardware.gpu, launches);
        list_within(copies.subspan(1), request, launches.with_copy(outer.buffer, outer.bytes));
        if (outer.written) outer.copy.list(outer.buffer, request.hardware.gpu, launches);
    }

    const GpuInstance& inner_;
};

}  // namespace

std::unique_ptr<GpuInstance> with_relayout(const GpuInstance& channels_last) {
    return std::make_unique<Relayout>(channels_last);
}

}  // namespace convops::gpu

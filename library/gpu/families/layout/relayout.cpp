#include "gpu/families/layout/relayout.hpp"

#include "gpu/families/layout/layout_copy.hpp"

namespace convops::gpu {
namespace {

bool is_staged(const Problem& problem, const Slot& slot) {
    const bool is_like_weights =
        slot.tensor == &Problem::w || slot.tensor == &Problem::bias ||
        (slot.tensor == &Problem::addend && problem.kind == Kind::kConvBwdWeight);
    const Tensor& tensor = problem.*slot.tensor;
    return !is_like_weights && tensor.present() && !tensor.is_channels_last();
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

// The copies of a problem, and their places at the start of the workspace.
struct Staging {
    struct Operand {
        LayoutCopy copy;
        void* Buffers::* buffer;
        int64_t offset;
        bool written;
    };

    explicit Staging(const Request& request) {
        for (const Slot& slot : kSlots) {
            if (!is_staged(request.problem, slot)) continue;
            const Tensor& tensor = request.problem.*slot.tensor;
            const bool written = slot.is_written(request.problem);
            const auto way =
                written ? LayoutCopy::Way::kFromChannelsLast : LayoutCopy::Way::kToChannelsLast;
            operands.push_back({{tensor, way, request.options}, slot.buffer, bytes, written});
            bytes += round_up(tensor.size() * size_of(tensor.dtype), kWorkspaceAlignment);
        }
    }

    std::vector<Operand> operands;
    int64_t bytes = 0;
};

class RelayoutLaunch final : public Launch {
public:
    RelayoutLaunch(const Instance& inner, const Request& request)
        : gpu_(request.hardware.gpu),
          staging_(request),
          problem_(staged_problem(request.problem)),
          inner_(inner.prepare({problem_, request.options, request.hardware})) {}

    void pack(const void* weights, void* packed, const Queue& queue) const override {
        inner_->pack(weights, packed, queue);
    }

    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const override {
        Buffers staged = buffers;
        for (const Staging::Operand& operand : staging_.operands) {
            staged.*operand.buffer = workspace + operand.offset;
        }
        const auto copy_all = [&](bool written) {
            for (const Staging::Operand& operand : staging_.operands) {
                if (operand.written != written) continue;
                operand.copy.run(buffers.*operand.buffer, staged.*operand.buffer, gpu_, queue);
            }
        };
        copy_all(false);
        inner_->run(staged, workspace + staging_.bytes, queue);
        copy_all(true);
    }

private:
    GpuHardware gpu_;
    Staging staging_;
    Problem problem_;
    std::unique_ptr<Launch> inner_;
};

InstanceId relayout_id(InstanceId id) {
    id.layout = Layout::kDefault;
    id.variant += "_relayout";
    return id;
}

class Relayout final : public Instance {
public:
    explicit Relayout(const Instance& inner) : Instance(relayout_id(inner.id())), inner_(inner) {}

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

        const Staging staging(request);
        requirements.workspace_bytes += staging.bytes;
        for (const Staging::Operand& operand : staging.operands) {
            requirements.seconds += operand.copy.seconds(request.hardware.gpu);
        }
        return accept();
    }

    std::unique_ptr<Launch> prepare(const Request& request) const override {
        return std::make_unique<RelayoutLaunch>(inner_, request);
    }

private:
    const Instance& inner_;
};

}  // namespace

std::unique_ptr<Instance> with_relayout(const Instance& channels_last) {
    return std::make_unique<Relayout>(channels_last);
}

}  // namespace convops::gpu

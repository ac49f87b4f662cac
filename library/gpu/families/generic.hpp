// The families that run the evaluators of library/generic, one item to a thread.
#pragma once

#include "generic/evaluators.hpp"
#include "gpu/model/cost.hpp"
#include "gpu/params/linked.hpp"
#include "gpu/runtime/launch_list.hpp"

namespace convops::gpu {

// What they share: their packed weights, and the cost of an item.
class EvaluatorFamily {
public:
    static constexpr bool kIsVersatile = true;

    void list_packing(const Launches& launches) const {
        const Kernel<RestrideParams> restride = restride_kernel(problem_.w.dtype);
        launches.add(restride, grid_of(restride, problem_.w.size()), {plain_weights_, problem_.w},
                     [](auto& params, const Operands& operands) {
                         params.source = operands.buffers.w;
                         params.target = operands.workspace;
                     });
    }

protected:
    explicit EvaluatorFamily(const Request& request)
        : gpu_(request.hardware.gpu),
          plain_weights_(request.problem.w),
          packs_(request.options.packed_weights),
          problem_(packs_ ? generic::with_dense_weights(request.problem) : request.problem) {}

    const Problem& problem() const { return problem_; }
    const GpuHardware& gpu() const { return gpu_; }

    template <class Params>
    Grid grid_of(const Kernel<Params>& kernel, int64_t items) const {
        return {blocks_for(items, kernel.threads, gpu_)};
    }

    Requirements requirements_of(const generic::Items& items) const {
        // Each thread waits for its loads one after another, and divides in 64 bits.
        const double instructions = 60 * items.terms + 1000 * real(items.count);
        const double chain = items.terms / real(std::max<int64_t>(items.count, 1)) *
                             kLoadLatencyCycles / gpu_.cycles_per_second;
        return {.seconds = chain + instruction_seconds(gpu_, instructions) +
                           memory_seconds(gpu_, 8 * operand_bytes(problem_)),
                .packed_bytes = packs_ ? problem_.w.byte_span().size() : 0,
                .packed_format = packed_format_id(problem_, "generic")};
    }

private:
    GpuHardware gpu_;
    Tensor plain_weights_;
    bool packs_;
    Problem problem_;
};

// The safety net: any valid problem, with no workspace.
class Generic : public EvaluatorFamily {
public:
    using Config = Kernel<GenericParams>;

    static Verdict check(const Request&, const Config&) { return accept(); }

    Generic(const Request& request, const Config& kernel)
        : EvaluatorFamily(request), kernel_(kernel), items_(generic::items_of(problem())) {}

    Requirements requirements() const {
        // It keeps tiny problems, where no estimate means much, on the tuned families. Those may
        // take dozens of launches, for the phases of a long stride.
        constexpr double kSurchargeSeconds = 100 * kLaunchSeconds;
        Requirements requirements = requirements_of(items_);
        requirements.seconds += kSurchargeSeconds;
        return requirements;
    }

    void list(const Launches& launches) const {
        launches.add(
            kernel_, grid_of(kernel_, items_.count), {problem(), {}, items_.count},
            [](auto& params, const Operands& operands) { params.buffers = operands.buffers; });
    }

private:
    Config kernel_;
    generic::Items items_;
};

// Unpooling and a deformable convolution's input gradient, by generic/sender_lists.hpp.
class Linked : public EvaluatorFamily {
public:
    using Config = LinkedKernels;

    static Verdict check(const Request&, const Config&) { return accept(); }

    Linked(const Request& request, const Config& kernels)
        : EvaluatorFamily(request), kernels_(kernels) {
        generic::with_scattering_evaluator(problem().kind, problem().dtype(), [&]<class Chosen>() {
            senders_ = Chosen::senders(problem());
            items_ = Chosen::gathered_items(problem());
        });
    }

    Verdict check_blocking() const {
        if (senders_.per_plane <= INT32_MAX) return accept();
        return refuse("needs at most {} indices or samples for a plane", INT32_MAX);
    }

    Requirements requirements() const {
        constexpr double kPassesOverLinks = 4;
        Requirements requirements = requirements_of(items_);
        requirements.workspace_bytes = (senders_.bins() + senders_.count()) * size_of(DType::kS32);
        requirements.seconds +=
            kPassesOverLinks *
            (kLaunchSeconds + memory_seconds(gpu(), real(requirements.workspace_bytes)));
        return requirements;
    }

    void list(const Launches& launches) const {
        const auto bind_lists = [](generic::SenderLists& lists, const Operands& operands) {
            lists.links = reinterpret_cast<int32_t*>(operands.workspace);
        };
        const auto bind = [=](LinkedParams& params, const Operands& operands) {
            params.gathered.buffers = operands.buffers;
            bind_lists(params.lists, operands);
        };
        const auto& [clear, link, sort, gather] = kernels_;
        const LinkedParams params{{problem(), {}, items_.count}, {senders_}};
        launches.add(clear, grid_of(clear, senders_.bins()), params.lists, bind_lists);
        launches.add(link, grid_of(link, senders_.count()), params, bind);
        if (senders_.need_order) {
            launches.add(sort, grid_of(sort, senders_.bins()), params.lists, bind_lists);
        }
        launches.add(gather, grid_of(gather, items_.count), params, bind);
    }

private:
    Config kernels_;
    generic::SenderCounts senders_{};
    generic::Items items_{};
};

}  // namespace convops::gpu

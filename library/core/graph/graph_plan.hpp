// A graph, prepared for one device and one set of input shapes.
#pragma once

#include "core/graph/ports.hpp"
#include "core/graph/schedule.hpp"
#include "core/graph/weights.hpp"

namespace convops::core {

struct GraphOptions {
    std::vector<TensorDesc> tensors;
    Options layers;                           // its math, threads and alignment
    std::vector<std::string> step_instances;  // a pattern, or empty
};

class GraphPlan {
public:
    // Where an operand's first element is.
    struct Address {
        enum class Base { kNone, kPort, kArena, kConstant };

        Base base = Base::kNone;
        int32_t port = 0;
        int64_t offset = 0;  // in bytes
        void* constant = nullptr;
    };

    struct Step {
        std::vector<std::string> nodes;
        std::vector<Address> operands{};
        int64_t bytes = 0;  // of the elements that it reads and writes

        // A convolution or pooling has these two.
        std::shared_ptr<const ResolvedProblem> problem{};
        std::shared_ptr<const Plan> plan{};

        // Any other step has these.
        std::string kernel{};
        std::unique_ptr<NodeLaunch> launch{};
    };

    GraphPlan(const Context& context, Network network, const GraphOptions& options);

    const Ports& ports() const { return ports_; }
    std::span<const Step> steps() const { return steps_; }
    int64_t workspace_bytes() const { return workspace_bytes_; }
    int64_t constant_bytes() const { return constant_bytes_; }

    // A queue with no pool takes the context's. `step_seconds` may be null.
    void run(std::span<void* const> buffers, void* workspace, int64_t workspace_bytes, Queue queue,
             double* step_seconds) const;

private:
    // The memory of one run.
    struct Frame {
        std::span<void* const> ports;
        std::byte* scratch;
        std::byte* arena;
        double* step_seconds;
    };

    void* keep(DeviceMemory memory, int64_t bytes);
    void bind_operands(const Schedule& schedule, const ScheduledStep& scheduled,
                       std::vector<void*>& constants, Step& step);
    void plan_layer(const Context& context, const LayerProblem& layer, Options options, Step& step);
    void run_step(const Step& step, const Frame& frame, const Queue& queue) const;
    void run_steps(const Frame& frame, const Queue& queue) const;

    std::shared_ptr<const Device> device_;
    ThreadPool pool_;
    int64_t alignment_;
    Ports ports_;
    std::vector<Step> steps_;
    std::vector<DeviceMemory> constants_;
    int64_t constant_bytes_ = 0;
    int64_t team_size_ = 1;

    // The workspace holds the team, then the scratch memory of one step, then the arena.
    int64_t scratch_offset_ = 0;
    int64_t arena_offset_ = 0;
    int64_t workspace_bytes_ = 0;
};

}  // namespace convops::core

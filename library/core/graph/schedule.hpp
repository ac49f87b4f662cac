// A network with known shapes, as a list of steps on views of buffers.
#pragma once

#include "core/graph/network.hpp"
#include "core/graph/node_launch.hpp"

namespace convops::core {

struct Buffer {
    enum class Kind { kPort, kConstant, kArena };

    Kind kind = Kind::kArena;
    int64_t bytes = 0;
    std::shared_ptr<Constant> constant{};
    int64_t arena_offset = 0;  // in bytes
};

// Its operands are the result, then those of LayerInput.
struct LayerProblem {
    ProblemDesc desc;
    std::shared_ptr<Weights> weights;  // null where they are an operand
};

struct ScheduledStep {
    const Node* node;
    std::variant<LayerProblem, NodeProblem> problem;
    std::vector<TensorView> operands;  // the result first; one that is absent has no buffer
    size_t overwritable = 0;           // an input that may share the result's memory, or 0
};

struct Schedule {
    std::vector<Buffer> buffers;  // the graph's inputs and outputs come first
    std::vector<ScheduledStep> steps;
    int64_t arena_bytes = 0;

    // A new tensor in the arena.
    TensorView allocate(const Shape& dims, const Shape& order, DType dtype);
};

// What the layout pass decides for one value.
struct Placement {
    Shape order;                       // of its axes, if it gets a buffer of its own
    std::optional<TensorView> view{};  // where it must be: in an output, or in a concatenation
};

// The output of a node that only changes strides, as a view of its input. Empty for other nodes,
// and for a reshape that needs a copy.
std::optional<TensorView> view_through(const Network& network, const Node& node,
                                       const TensorView& x);

// `ports` has the views of the inputs, then of the outputs.
std::vector<Placement> place_values(const Network& network, std::span<const TensorView> ports,
                                    Schedule& schedule);

// Its steps point to the network's nodes. The arena is not laid out yet.
Schedule lower(const Network& network, std::span<const TensorView> ports);

// Gives each buffer in the arena its offset. Buffers that are never live together may overlap.
void lay_out_arena(Schedule& schedule, bool reuses_memory);

}  // namespace convops::core

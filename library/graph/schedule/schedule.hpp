// A network with known shapes, as a list of steps on views of buffers.
#pragma once

#include <variant>

#include "core/catalog/options.hpp"
#include "core/steps/launch.hpp"
#include "graph/ir/layer.hpp"

namespace convops::graph {

struct Buffer {
    enum class Kind {
        kPort,
        kConstant,
        kArena,
        kBand,  // a few rows at a time, in each worker's own memory
    };

    Kind kind = Kind::kArena;
    int64_t bytes = 0;
    std::shared_ptr<void> constant{};  // on the host
    int64_t offset = 0;                // in bytes, in the arena or in a worker's bands
};

inline constexpr std::array<Role, 1 + kLayerOperandCount> kLayerRoles = {Role::kOutput,
                                                                         Role::kInput,
                                                                         Role::kWeights,
                                                                         Role::kBias,
                                                                         Role::kAddend,
                                                                         Role::kSlopes,
                                                                         Role::kScale,
                                                                         Role::kInputZeroPoint,
                                                                         Role::kWeightsZeroPoint,
                                                                         Role::kOffsets,
                                                                         Role::kMask,
                                                                         Role::kOutputScale,
                                                                         Role::kOutputZeroPoint,
                                                                         Role::kAddendScale,
                                                                         Role::kAddendZeroPoint,
                                                                         Role::kIndices};

// Its operands are those of kLayerRoles, with the problem's axes: the result, then as in
// LayerInput.
struct LayerStep {
    ProblemDesc desc;                    // with its shape resolved
    std::shared_ptr<Weights> weights{};  // null where they are an operand
    // They are (N, out, in), for a 1x1 kernel. Each worker packs those of its sample.
    bool has_weights_for_each_sample = false;
    int64_t bands_per_packing = 1;  // that a worker then takes through them
};

struct RowStep {
    const char* kernel_name;
    RowProgram program;
    Shape domain;  // to which the operands broadcast
    Shape axes{};  // that it reduces
};

// The operands are those of a LookupProblem.
struct LookupStep {};

// The operands are the result and x, as (N, C, spatial).
struct ResampleStep {
    std::array<ResampleAxis, 3> axes{};  // as many as there are spatial ones, then the default
};

struct ScheduledStep {
    const Node* node;
    std::variant<LayerStep, RowStep, LookupStep, ResampleStep> kind;
    // The result comes first, and any other results but indices are in its buffer. An operand that
    // is absent has no buffer.
    std::vector<TensorView> operands;
    size_t overwritable = 0;  // an input that may share the result's memory, or 0

    // Those of a max pooling, or null.
    const TensorView* written_indices() const {
        const auto* layer = std::get_if<LayerStep>(&kind);
        return layer && layer->desc.indices ? &operands[1 + kLayerIndices] : nullptr;
    }
};

// A visitor that is made of a function for each kind.
template <class... Functions>
struct Overloaded : Functions... {
    using Functions::operator()...;
};

template <class... Functions>
Overloaded(Functions...) -> Overloaded<Functions...>;

// One step of a stack. Its bands differ only in where their rows lie, but for a few at the borders.
template <class Variant>
struct BandedStep {
    // For sample 0 and row 0, with the middle band's first. Axis 0 of each operand of rank 3 or
    // more is the sample.
    std::vector<Variant> variants;
    std::vector<size_t> band_variants;
    std::vector<int64_t> band_offsets;  // in bytes: for each band, each operand
    std::vector<Range> band_rows{};     // of the result
};

// Consecutive steps that run depth-first: a worker takes one band of rows of one sample through all
// of them, while it is in cache.
struct Stack {
    size_t first = 0;
    int64_t samples = 0;
    int64_t bands = 0;       // of one sample
    int64_t band_bytes = 0;  // of one worker
    std::vector<BandedStep<ScheduledStep>> parts{};
};

struct Schedule {
    std::vector<Buffer> buffers;  // the graph's inputs and outputs come first
    std::vector<ScheduledStep> steps;
    std::vector<Stack> stacks;
    std::vector<TensorView> views;  // of each value of the network
    int64_t arena_bytes = 0;

    // A new tensor in the arena.
    TensorView allocate(const Shape& dims, const Shape& order, const Storage& storage);

    // A new row-major constant.
    template <class Element>
    TensorView add_constant(const Shape& dims, DType dtype,
                            const std::shared_ptr<std::vector<Element>>& values) {
        TensorView view = TensorView::dense(dims, row_major(dims.size()), dtype);
        view.buffer = static_cast<int32_t>(buffers.size());
        buffers.push_back({Buffer::Kind::kConstant, std::ssize(*values) * int64_t{sizeof(Element)},
                           std::shared_ptr<void>(values, values->data())});
        return view;
    }

    TensorView add_scalar(float value) {
        return add_constant({}, DType::kF32, std::make_shared<Constant>(1, value));
    }
};

// What the layout pass decides for one value.
struct Placement {
    Shape order;                       // of its axes, if it gets a buffer of its own
    std::optional<TensorView> view{};  // where it must be: in an output, or in a concatenation
};

// `ports` has the views of the inputs, then of the outputs. `views` has one for each value: those
// of the inputs and constants are given, and the rest are overwritten.
std::vector<Placement> place_values(const Network& network, std::span<const TensorView> ports,
                                    std::span<TensorView> views, Schedule& schedule);

// Its steps point to the network's nodes. The arena is not laid out yet.
Schedule lower(const Network& network, std::span<const TensorView> ports);

// Finds the stacks that pay, and those that steps need.
void form_stacks(Schedule& schedule, const Options& options, const CpuHardware& cpu);

// Gives each buffer in the arena its offset. Buffers that are never live together may overlap.
void lay_out_arena(Schedule& schedule, bool reuses_memory);

}  // namespace convops::graph

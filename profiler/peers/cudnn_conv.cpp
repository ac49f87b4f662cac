// Convolutions by cuDNN's graph API. The plans that its heuristics suggest are its kernels, and
// the bench keeps the fastest. Winograd, FFT and atomics are all allowed; only lower precision is
// not.
#include <fmt/format.h>

#include <chrono>
#include <set>

#include "peers/cudnn.hpp"

namespace profiler::cudnn {
namespace {

constexpr int64_t kMaxWorkspaceBytes = int64_t{8} << 30;
constexpr int64_t kPlansPerHeuristic = 20;
// Some engines compile for seconds. Past this many plans and this much time, the rest of the
// suggestions, which come best first, are left.
constexpr size_t kEnoughPlans = 12;
constexpr auto kSearchTime = std::chrono::milliseconds(200);

// Copies share the descriptor. It keeps alive those that it refers to.
class Descriptor {
public:
    explicit Descriptor(cudnnBackendDescriptorType_t type) {
        cudnnBackendDescriptor_t made = nullptr;
        check(cudnnBackendCreateDescriptor(type, &made));
        handle_.reset(made, cudnnBackendDestroyDescriptor);
    }

    cudnnBackendDescriptor_t get() const { return handle_.get(); }

    template <class T>
    Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    const std::vector<T>& values) {
        check(cudnnBackendSetAttribute(get(), name, type, std::ssize(values), values.data()));
        return *this;
    }

    template <class T>
    Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
        check(cudnnBackendSetAttribute(get(), name, type, 1, &value));
        return *this;
    }

    Descriptor& link(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts) {
        parts_.insert(parts_.end(), parts.begin(), parts.end());
        return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles(parts));
    }

    Descriptor finish() {
        check(cudnnBackendFinalize(get()));
        return *this;
    }

    // Overwrites the start of `values`, and returns that part.
    template <class T>
    std::vector<T> read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                        std::vector<T> values) const {
        int64_t count = 0;
        check(
            cudnnBackendGetAttribute(get(), name, type, std::ssize(values), &count, values.data()));
        values.resize(std::min(count, std::ssize(values)));
        return values;
    }

    int64_t read_integer(cudnnBackendAttributeName_t name) const {
        return read(name, CUDNN_TYPE_INT64, std::vector<int64_t>(1)).at(0);
    }

    std::vector<Descriptor> read_parts(cudnnBackendAttributeName_t name,
                                       cudnnBackendDescriptorType_t type, int64_t limit) const {
        std::vector<Descriptor> parts;
        while (std::ssize(parts) < limit) parts.emplace_back(type);
        const auto filled = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles(parts));
        parts.erase(parts.begin() + std::ssize(filled), parts.end());
        return parts;
    }

private:
    static std::vector<cudnnBackendDescriptor_t> handles(const std::vector<Descriptor>& parts) {
        std::vector<cudnnBackendDescriptor_t> result(parts.size());
        std::ranges::transform(parts, result.begin(), &Descriptor::get);
        return result;
    }

    std::shared_ptr<void> handle_;
    std::vector<Descriptor> parts_;
};

// One direction of a plain convolution: its operation, and the names of that operation's fields.
struct Direction {
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t conv, alpha, beta, x, w, y;
};

#define CONVOPS_DIRECTION(operation, fields, x, w, y)              \
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR, \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##fields##_CONV_DESC,        \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##fields##_ALPHA,            \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##fields##_BETA,             \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##fields##_##x,              \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##fields##_##w,              \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##fields##_##y}
constexpr Direction kForward = CONVOPS_DIRECTION(FORWARD, FORWARD, X, W, Y);
constexpr Direction kBackwardData = CONVOPS_DIRECTION(BACKWARD_DATA, BWD_DATA, DX, W, DY);
constexpr Direction kBackwardFilter = CONVOPS_DIRECTION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
#undef CONVOPS_DIRECTION

// The operations of a layer. A tensor's id is its role, or beyond all roles if it stays on the
// chip.
class Graph {
public:
    explicit Graph(const LayerCase& layer) : layer_(layer), problem_(layer.full()) {
        const bool is_forward = problem_["direction"] == "fwd";
        const bool is_filter = problem_["direction"] == "bwd_weight";
        const bool transposed = problem_["op"] == "conv_transpose";
        const bool has_bias = problem_["bias"] == true && problem_["direction"] != "bwd_data";
        if (problem_.contains("pad_with")) throw NotComparable("cuDNN pads with zeros only");
        const bool has_relu = problem_["activation"] == "relu";
        if ((has_bias && is_filter) || (!has_relu && problem_["activation"] != "none")) {
            throw NotComparable(
                "of the epilogue, only a forward bias and relu are mapped to cuDNN");
        }
        const Descriptor input =
            tensor(is_forward || is_filter ? CONVOPS_INPUT : CONVOPS_GRAD_INPUT);
        Descriptor output = is_forward ? result(has_bias || has_relu) : tensor(CONVOPS_GRAD_OUTPUT);
        const Direction& data_direction = is_forward == transposed ? kBackwardData : kForward;
        add_conv(is_filter ? kBackwardFilter : data_direction, transposed ? output : input,
                 tensor(is_filter ? CONVOPS_GRAD_WEIGHTS : CONVOPS_WEIGHTS),
                 transposed ? input : output);
        if (has_bias) output = add_pointwise(CUDNN_POINTWISE_ADD, output, result(has_relu));
        if (has_relu) add_pointwise(CUDNN_POINTWISE_RELU_FWD, output, result(false));
    }

    const std::vector<Descriptor>& operations() const { return operations_; }
    const std::vector<int64_t>& roles() const { return roles_; }

private:
    static Descriptor describe(const Operand& operand, int64_t id) {
        return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
            .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, operand.type)
            .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, operand.dims)
            .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, operand.strides)
            .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
            .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{32})
            .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, id > CONVOPS_GRAD_BIAS)
            .finish();
    }

    Descriptor tensor(int64_t role) {
        roles_.push_back(role);
        Operand operand(layer_.problem, role);
        if (role == CONVOPS_BIAS) {  // broadcast over the output
            const int64_t channels = operand.dims[0];
            operand.dims.assign(Operand(layer_.problem, CONVOPS_OUTPUT).dims.size(), 1);
            operand.strides.assign(operand.dims.size(), channels);
            operand.dims[1] = channels;
            operand.strides[1] = 1;
        }
        return describe(operand, role);
    }

    Descriptor result(bool is_intermediate) {
        if (!is_intermediate) return tensor(CONVOPS_OUTPUT);
        Operand operand(layer_.problem, CONVOPS_OUTPUT);
        operand.type = CUDNN_DATA_FLOAT;
        return describe(operand, CONVOPS_GRAD_BIAS + 1 + std::ssize(operations_));
    }

    void add_conv(const Direction& direction, const Descriptor& x, const Descriptor& w,
                  const Descriptor& y) {
        const std::vector<int64_t> stride = spatial(problem_["stride"], 1);
        const Descriptor conv =
            Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                     CUDNN_CROSS_CORRELATION)
                .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::ssize(stride))
                .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, stride)
                .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64,
                     spatial(problem_["dilation"], 1))
                .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64,
                     spatial(problem_["pad"], 0))
                .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64,
                     spatial(problem_["pad_end"], 0))
                .finish();
        operations_.push_back(Descriptor(direction.operation)
                                  .link(direction.conv, {conv})
                                  .link(direction.x, {x})
                                  .link(direction.w, {w})
                                  .link(direction.y, {y})
                                  .set(direction.alpha, CUDNN_TYPE_FLOAT, 1.0F)
                                  .set(direction.beta, CUDNN_TYPE_FLOAT, 0.0F)
                                  .finish());
    }

    Descriptor add_pointwise(cudnnPointwiseMode_t mode, const Descriptor& from, Descriptor to) {
        const Descriptor function =
            Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                .finish();
        Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
        operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function})
            .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {from})
            .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {to});
        if (mode == CUDNN_POINTWISE_ADD) {
            operation.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {tensor(CONVOPS_BIAS)});
        }
        operations_.push_back(operation.finish());
        return to;
    }

    const LayerCase& layer_;
    Json problem_;
    std::vector<Descriptor> operations_;
    std::vector<int64_t> roles_;
};

// The heuristics' suggestions, taken in turns so that each has its best near the front.
std::vector<Descriptor> suggest(const Descriptor& graph) {
    std::multimap<size_t, Descriptor> by_rank;
    for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK}) {
        Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
        heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
            .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
        if (cudnnBackendFinalize(heuristic.get()) != CUDNN_STATUS_SUCCESS) continue;
        size_t rank = 0;
        for (const Descriptor& config :
             heuristic.read_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                  kPlansPerHeuristic)) {
            by_rank.emplace(rank++, config);
        }
    }
    std::vector<Descriptor> configs;
    for (const auto& [rank, config] : by_rank) configs.push_back(config);
    return configs;
}

bool loses_precision(const Descriptor& engine, bool strict_f32) {
    const auto notes =
        engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                    std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
    return std::ranges::any_of(notes, [&](cudnnBackendNumericalNote_t note) {
        return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
               (strict_f32 && note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    });
}

// An engine's index, then the type and value of each of its knobs. The heuristics repeat each
// other.
using Choice = std::vector<int64_t>;

Choice choice_of(const Descriptor& config, const Descriptor& engine) {
    Choice choice = {engine.read_integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)};
    for (const Descriptor& knob :
         config.read_parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                           CUDNN_KNOB_TYPE_COUNTS)) {
        choice.push_back(knob.read(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE,
                                   std::vector<cudnnBackendKnobType_t>(1))
                             .at(0));
        choice.push_back(knob.read_integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
    }
    return choice;
}

struct EnginePlan {
    Descriptor plan;
    int64_t engine;
    int64_t workspace_bytes;
};

std::vector<EnginePlan> build_plans(const Handle& handle, const Descriptor& graph,
                                    bool strict_f32) {
    const auto deadline = std::chrono::steady_clock::now() + kSearchTime;
    std::vector<EnginePlan> plans;
    std::set<Choice> tried;
    for (const Descriptor& config : suggest(graph)) {
        if (plans.size() >= kEnoughPlans && std::chrono::steady_clock::now() > deadline) break;
        const Descriptor engine =
            config.read_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
                .at(0);
        if (loses_precision(engine, strict_f32) ||
            !tried.insert(choice_of(config, engine)).second) {
            continue;
        }
        Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle.get())
            .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {config});
        if (cudnnBackendFinalize(plan.get()) != CUDNN_STATUS_SUCCESS) continue;
        const int64_t bytes = plan.read_integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
        if (bytes > kMaxWorkspaceBytes) continue;
        plans.push_back({plan, engine.read_integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX), bytes});
    }
    if (plans.empty()) throw NotComparable("cuDNN has no plan for the problem");
    return plans;
}

}  // namespace

std::vector<PeerKernel> conv_kernels(const Handle& handle, const LayerCase& layer,
                                     const Workload& workload, bool allow_tf32) {
    const Graph parts(layer);
    const Descriptor graph =
        Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
            .link(CUDNN_ATTR_OPERATIONGRAPH_OPS, parts.operations())
            .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle.get())
            .finish();
    const std::vector<EnginePlan> plans =
        build_plans(handle, graph, layer.full()["dtype"] == "f32" && !allow_tf32);
    const convops::Memory workspace(
        workload.context(),
        std::ranges::max(plans, {}, &EnginePlan::workspace_bytes).workspace_bytes);

    std::vector<PeerKernel> kernels;
    for (const EnginePlan& built : plans) {
        // The graph is captured to outlive the plan that was made from it.
        const auto run = [handle, graph, plan = built.plan, workspace, roles = parts.roles(),
                          &workload](void* stream, int64_t set) {
            std::vector<void*> pointers(roles.size());
            for (size_t i = 0; i < roles.size(); ++i) pointers[i] = workload.data(roles[i], set);
            const Descriptor buffers =
                Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                    .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, roles)
                    .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
                    .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace.data())
                    .finish();
            check(cudnnSetStream(handle.get(), static_cast<cudaStream_t>(stream)));
            check(cudnnBackendExecute(handle.get(), plan.get(), buffers.get()));
        };
        kernels.push_back({fmt::format("engine {}, plan {} of {}", built.engine, kernels.size() + 1,
                                       plans.size()),
                           run});
    }
    return kernels;
}

}  // namespace profiler::cudnn

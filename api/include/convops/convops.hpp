// Header-only C++17 wrappers over convops.h: handles that free themselves, and exceptions in place
// of statuses. The C header documents each call.
#ifndef CONVOPS_CONVOPS_HPP
#define CONVOPS_CONVOPS_HPP

#include <convops/convops.h>

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace convops {

// What every wrapper throws.
class Error : public std::runtime_error {
public:
    Error(convops_status status, const char* message)
        : std::runtime_error(message), status_(status) {}

    convops_status status() const noexcept { return status_; }

private:
    convops_status status_;
};

// A struct of the C API with its size set and all else zero: make<convops_plan_options>().
template <class Struct>
Struct make() {
    Struct value{};
    value.struct_size = sizeof(Struct);
    return value;
}

namespace detail {

template <class Function, class... Args>
void call(Function function, Args... args) {
    convops_error error;
    const convops_status status = function(args..., &error);
    if (status != CONVOPS_OK) throw Error(status, error.message);
}

template <class Struct, class Function, class... Args>
Struct query(Function function, Args... args) {
    auto result = make<Struct>();
    call(function, args..., &result);
    return result;
}

template <class Function, class... Args>
std::vector<std::string> collect(Function function, Args... args) {
    std::vector<std::string> lines;
    const convops_line_fn append = [](void* user, const char* line) {
        static_cast<std::vector<std::string>*>(user)->emplace_back(line);
    };
    call(function, args..., append, &lines);
    return lines;
}

// Copies share the handle.
template <class T, void (*Destroy)(T*)>
class Handle {
public:
    T* get() const noexcept { return handle_.get(); }

protected:
    template <class Function, class... Args>
    void create(Function function, Args... args) {
        T* made = nullptr;
        convops_error error;
        const convops_status status = function(args..., &made, &error);
        handle_.reset(made, Destroy);
        if (status != CONVOPS_OK) throw Error(status, error.message);
    }

private:
    std::shared_ptr<T> handle_;
};

}  // namespace detail

inline std::vector<std::string> devices() { return detail::collect(convops_list_devices); }

inline std::vector<std::string> instances(const std::string& pattern = "*") {
    return detail::collect(convops_list_instances, pattern.c_str());
}

class Context : public detail::Handle<convops_context, convops_context_destroy> {
public:
    explicit Context(const convops_context_desc& desc) { create(convops_context_create, &desc); }

    explicit Context(const std::string& device = "cpu") {
        auto desc = make<convops_context_desc>();
        desc.device = device.c_str();
        create(convops_context_create, &desc);
    }

    convops_context_info info() const {
        return detail::query<convops_context_info>(convops_context_get_info, get());
    }

    double measure_peak(int32_t dtype = CONVOPS_F32, int64_t threads = 0) const {
        double flops = 0;
        detail::call(convops_context_measure_peak, get(), dtype, threads, &flops);
        return flops;
    }

    void copy(void* destination, const void* source, int64_t bytes, void* stream = nullptr) const {
        detail::call(convops_memory_copy, get(), destination, source, bytes, stream);
    }

    std::vector<std::string> db_list() const { return detail::collect(convops_db_list, get()); }

    int64_t db_merge(const std::string& path) const {
        int64_t changed = 0;
        detail::call(convops_db_merge, get(), path.c_str(), &changed);
        return changed;
    }

    int64_t db_prune() const {
        int64_t removed = 0;
        detail::call(convops_db_prune, get(), &removed);
        return removed;
    }
};

// Memory on a context's device. Copies share it.
class Memory {
public:
    Memory(const Context& context, int64_t bytes) : context_(context), bytes_(bytes) {
        void* memory = nullptr;
        detail::call(convops_memory_allocate, context.get(), bytes, &memory);
        memory_.reset(memory, [context](void* p) { convops_memory_free(context.get(), p); });
    }

    // A copy of `values` on the device.
    template <class T>
    Memory(const Context& context, const std::vector<T>& values)
        : Memory(context, static_cast<int64_t>(values.size() * sizeof(T))) {
        context.copy(data(), values.data(), bytes_);
    }

    void* data() const noexcept { return memory_.get(); }
    int64_t bytes() const noexcept { return bytes_; }

    // A copy on the host, made after the work on `stream`.
    template <class T>
    std::vector<T> to_host(void* stream = nullptr) const {
        std::vector<T> values(static_cast<size_t>(bytes_) / sizeof(T));
        context_.copy(values.data(), data(), static_cast<int64_t>(values.size() * sizeof(T)),
                      stream);
        return values;
    }

private:
    Context context_;
    int64_t bytes_;
    std::shared_ptr<void> memory_;
};

class Problem : public detail::Handle<convops_problem, convops_problem_destroy> {
public:
    explicit Problem(const convops_problem_desc& desc) { create(convops_problem_create, &desc); }
    explicit Problem(const std::string& json) { create(convops_problem_from_json, json.c_str()); }

    std::string json() const {
        const char* text = nullptr;
        detail::call(convops_problem_to_json, get(), &text);
        return text;
    }

    convops_operand_info operand(int64_t role) const {
        return detail::query<convops_operand_info>(convops_problem_get_operand, get(), role);
    }
};

// One operand of a run: {CONVOPS_INPUT, pointer}.
struct Buffer {
    int64_t role;
    const void* data;
};

class Plan : public detail::Handle<convops_plan, convops_plan_destroy> {
public:
    Plan(const Context& context, const Problem& problem,
         const convops_plan_options& options = make<convops_plan_options>()) {
        create(convops_plan_create, context.get(), problem.get(), &options);
    }

    convops_plan_info info() const {
        return detail::query<convops_plan_info>(convops_plan_get_info, get());
    }

    void pack_weights(const void* weights, void* packed, int64_t packed_bytes,
                      void* stream = nullptr) const {
        detail::call(convops_plan_pack_weights, get(), weights, packed, packed_bytes, stream);
    }

    void run(void* const* buffers, int64_t buffer_count, void* workspace, int64_t workspace_bytes,
             void* stream = nullptr) const {
        detail::call(convops_plan_run, get(), buffers, buffer_count, workspace, workspace_bytes,
                     stream);
    }

    void run(std::initializer_list<Buffer> buffers, void* workspace, int64_t workspace_bytes,
             void* stream = nullptr) const {
        constexpr int64_t kRoles = CONVOPS_GRAD_MASK + 1;
        void* by_role[kRoles] = {};
        for (const Buffer& buffer : buffers) {
            if (buffer.role < 0 || buffer.role >= kRoles) {
                throw Error(CONVOPS_INVALID, "a buffer's role is unknown");
            }
            by_role[buffer.role] = const_cast<void*>(buffer.data);
        }
        run(&by_role[0], kRoles, workspace, workspace_bytes, stream);
    }

    void run(std::initializer_list<Buffer> buffers, const Memory& workspace,
             void* stream = nullptr) const {
        run(buffers, workspace.data(), workspace.bytes(), stream);
    }
};

// A named tensor of floats on the host, or with no data the shape of a graph plan's input.
struct NamedTensor {
    std::string name;
    std::vector<int64_t> dims;
    const float* data = nullptr;
};

namespace detail {

// Calls use(an array of pointers to descriptors of the tensors, its length).
template <class Use>
void with_descs(const std::vector<NamedTensor>& tensors, Use use) {
    std::vector<convops_tensor_desc> descs(tensors.size(), make<convops_tensor_desc>());
    std::vector<const convops_tensor_desc*> pointers;
    for (size_t i = 0; i < tensors.size(); ++i) {
        descs[i].name = tensors[i].name.c_str();
        descs[i].rank = static_cast<int64_t>(tensors[i].dims.size());
        descs[i].dims = tensors[i].dims.data();
        descs[i].data = tensors[i].data;
        pointers.push_back(&descs[i]);
    }
    use(pointers.data(), static_cast<int64_t>(pointers.size()));
}

}  // namespace detail

class Graph : public detail::Handle<convops_graph, convops_graph_destroy> {
public:
    explicit Graph(const convops_graph_desc& desc) { create(convops_graph_create, &desc); }

    // `desc` gives the other options.
    Graph(const std::string& json, const std::vector<NamedTensor>& constants,
          convops_graph_desc desc = make<convops_graph_desc>()) {
        detail::with_descs(constants, [&](const convops_tensor_desc* const* descs, int64_t count) {
            desc.json = json.c_str();
            desc.constants = descs;
            desc.constant_count = count;
            create(convops_graph_create, &desc);
        });
    }

    static Graph load(const std::string& path,
                      convops_graph_desc desc = make<convops_graph_desc>()) {
        desc.path = path.c_str();
        return Graph(desc);
    }

    // As JSON.
    static std::string describe(const convops_graph_desc& desc) {
        return detail::collect(convops_graph_describe, &desc).at(0);
    }
};

class GraphPlan : public detail::Handle<convops_graph_plan, convops_graph_plan_destroy> {
public:
    GraphPlan(const Context& context, const Graph& graph,
              const convops_graph_plan_options& options = make<convops_graph_plan_options>()) {
        create(convops_graph_plan_create, context.get(), graph.get(), &options);
    }

    // For row-major inputs of these shapes. `options` gives the rest.
    GraphPlan(const Context& context, const Graph& graph, const std::vector<NamedTensor>& inputs,
              convops_graph_plan_options options = make<convops_graph_plan_options>()) {
        detail::with_descs(inputs, [&](const convops_tensor_desc* const* descs, int64_t count) {
            options.tensors = descs;
            options.tensor_count = count;
            create(convops_graph_plan_create, context.get(), graph.get(), &options);
        });
    }

    convops_graph_plan_info info() const {
        return detail::query<convops_graph_plan_info>(convops_graph_plan_get_info, get());
    }

    convops_tensor_info tensor(int64_t index) const {
        return detail::query<convops_tensor_info>(convops_graph_plan_get_tensor, get(), index);
    }

    convops_step_info step(int64_t index) const {
        return detail::query<convops_step_info>(convops_graph_plan_get_step, get(), index);
    }

    void run(void* const* buffers, int64_t buffer_count, void* workspace, int64_t workspace_bytes,
             const convops_run_options& options = make<convops_run_options>()) const {
        detail::call(convops_graph_plan_run, get(), buffers, buffer_count, workspace,
                     workspace_bytes, &options);
    }

    // The inputs, then the outputs.
    void run(std::initializer_list<const void*> buffers, const Memory& workspace,
             const convops_run_options& options = make<convops_run_options>()) const {
        run(const_cast<void* const*>(buffers.begin()), static_cast<int64_t>(buffers.size()),
            workspace.data(), workspace.bytes(), options);
    }
};

// Calls receive(const convops_tensor_verdict&) for each tensor, for as long as that returns true.
// A wrong tensor is a verdict, and no exception.
template <class Receive>
void verify(const Context& context, const Graph& graph, const convops_graph_desc& desc,
            const convops_graph_plan_options& options, Receive receive) {
    const convops_verdict_fn forward = [](void* user, const convops_tensor_verdict* verdict) {
        return int32_t{(*static_cast<Receive*>(user))(*verdict) ? 0 : 1};
    };
    convops_error error;
    const convops_status status = convops_graph_verify(context.get(), graph.get(), &desc, &options,
                                                       forward, &receive, &error);
    if (status != CONVOPS_OK && status != CONVOPS_WRONG_RESULT && status != CONVOPS_CANCELLED) {
        throw Error(status, error.message);
    }
}

// Constructing one tunes the problem.
class Ranking : public detail::Handle<convops_ranking, convops_ranking_destroy> {
public:
    Ranking(const Context& context, const Problem& problem,
            const convops_plan_options& plan_options = make<convops_plan_options>(),
            const convops_tune_options& tune_options = make<convops_tune_options>()) {
        create(convops_tune, context.get(), problem.get(), &plan_options, &tune_options);
    }

    int64_t size() const noexcept { return convops_ranking_size(get()); }

    convops_candidate operator[](int64_t index) const {
        return detail::query<convops_candidate>(convops_ranking_get, get(), index);
    }
};

inline convops_graph_tuning tune(
    const Context& context, const Graph& graph,
    const convops_graph_plan_options& plan_options = make<convops_graph_plan_options>(),
    const convops_tune_options& tune_options = make<convops_tune_options>()) {
    return detail::query<convops_graph_tuning>(convops_graph_tune, context.get(), graph.get(),
                                               &plan_options, &tune_options);
}

}  // namespace convops

#endif  // CONVOPS_CONVOPS_HPP

#include "group.hpp"

#include <algorithm>

#include "buffers.hpp"
#include "graph_creation.hpp"
#include "onnx/graph_file.hpp"
#include "ort.hpp"

namespace convops::onnx {
namespace {

Integers shape_of(Ort::ConstValue tensor) {
    ONNXTensorElementDataType type{};
    const int64_t* sizes = nullptr;
    size_t rank = 0;
    Ort::ThrowOnError(
        Ort::GetApi().GetTensorElementTypeAndShapeDataReference(tensor, &type, &sizes, &rank));
    return {sizes, sizes + rank};
}

}  // namespace

Group::Group(Session& session, const Subgraph& subgraph,
             const std::vector<std::string>& kernel_inputs, std::filesystem::path graph_file)
    : session_(session),
      text_(subgraph.text),
      graph_(create_graph(subgraph, session.settings().compute_dtype)),
      graph_file_(std::move(graph_file)),
      plans_(session.plan_bytes()) {
    for (const GraphInput& input : text_.inputs) {
        const auto found = std::ranges::find(kernel_inputs, input.name);
        require(found != kernel_inputs.end(), "ONNX Runtime does not pass '" + input.name + "'");
        kernel_indices_.push_back(found - kernel_inputs.begin());
    }
    if (!graph_file_.empty()) {
        write_graph_json(graph_file_, text_);
        write_graph_constants(graph_file_, subgraph.constants);
    }
}

void Group::run(OrtKernelContext* kernel) {
    const Ort::KernelContext operands(kernel);
    const BorrowedPool pool(kernel);

    Shapes input_shapes;
    Buffers buffers(kernel_indices_.size() + text_.outputs.size());
    for (size_t i = 0; i < kernel_indices_.size(); ++i) {
        const Ort::ConstValue input = operands.GetInput(kernel_indices_[i]);
        input_shapes.push_back(shape_of(input));
        buffers.add_input(input.GetTensorRawData(), input.GetTensorSizeInBytes(),
                          text_.inputs[i].dtype);
    }
    const int64_t threads = session_.threads();
    std::shared_ptr<const Planned> planned = plans_.find(input_shapes);
    if (!planned || planned->threads != threads) {
        BorrowedPool::wake(threads);  // which takes them about as long as the planning
        planned = make_plan(input_shapes, threads);
        remember(planned);
    }
    for (size_t i = 0; i < planned->output_shapes.size(); ++i) {
        Ort::UnownedValue output = operands.GetOutput(i, planned->output_shapes[i]);
        const convops_tensor_info info = planned->plan.tensor(std::ssize(buffers.addresses()));
        buffers.add_output(output.GetTensorMutableRawData(), info.bytes, info.dtype);
    }
    run_plan(*planned, buffers.addresses());
    buffers.deliver_outputs();
}

void Group::run_plan(const Planned& planned, std::span<void* const> buffers) {
    Memory workspace = session_.take_workspace(planned.workspace_bytes);
    try {
        planned.plan.run(buffers.data(), std::ssize(buffers), workspace.data(), workspace.bytes(),
                         session_.active_runs().cancelling_options());
    } catch (const Error& error) {
        if (error.status() != CONVOPS_CANCELLED) throw;
        // Callers tell a termination by ONNX Runtime's words for it.
        throw std::runtime_error("Exiting due to terminate flag being set to true.");
    }
    session_.return_workspace(std::move(workspace));
}

// This holds no lock, so that runs of known shapes go on meanwhile.
std::shared_ptr<const Planned> Group::make_plan(const Shapes& input_shapes, int64_t threads) {
    std::vector<NamedTensor> inputs;
    inputs.reserve(input_shapes.size());
    for (size_t i = 0; i < input_shapes.size(); ++i) {
        inputs.push_back({text_.inputs[i].name, input_shapes[i]});
    }
    auto options = make<convops_graph_plan_options>();
    options.math = session_.settings().math;
    options.threads = threads;
    const GraphPlan plan(session_.context(), graph_, inputs, options);

    const convops_graph_plan_info info = plan.info();
    Shapes output_shapes;
    for (int64_t i = 0; i < info.output_count; ++i) {
        const convops_tensor_info output = plan.tensor(info.input_count + i);
        output_shapes.emplace_back(output.dims, output.dims + output.rank);
    }
    return std::make_shared<Planned>(
        Planned{input_shapes, threads, std::move(output_shapes), info.workspace_bytes, plan});
}

void Group::remember(const std::shared_ptr<const Planned>& planned) {
    plans_.add(planned);
    if (graph_file_.empty()) return;
    const std::lock_guard lock(file_mutex_);
    GraphText sized = text_;
    for (size_t i = 0; i < sized.inputs.size(); ++i) {
        sized.inputs[i].shape = planned->input_shapes[i];
    }
    write_graph_json(graph_file_, sized);
}

}  // namespace convops::onnx

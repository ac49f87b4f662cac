#include "graph_creation.hpp"

#include "buffers.hpp"

namespace convops::onnx {
namespace {

// Calls `use` with the description of a subgraph, whose pointers live that long. `data` has an
// address for each constant, or is empty.
template <class Use>
auto with_desc(const Subgraph& subgraph, std::span<void* const> data, Use use) {
    std::vector<convops_tensor_desc> constants(subgraph.constants.size());
    std::vector<const convops_tensor_desc*> pointers;
    for (size_t i = 0; i < constants.size(); ++i) {
        const Tensor& tensor = *subgraph.constants[i];
        constants[i] = {.struct_size = sizeof(convops_tensor_desc),
                        .name = tensor.name.c_str(),
                        .dtype = tensor.dtype,
                        .rank = tensor.rank(),
                        .dims = tensor.shape->data(),
                        .data = data.empty() ? nullptr : data[i]};
        pointers.push_back(&constants[i]);
    }
    const std::string json = subgraph.text.json();
    return use(convops_graph_desc{.struct_size = sizeof(convops_graph_desc),
                                  .json = json.c_str(),
                                  .constants = pointers.data(),
                                  .constant_count = std::ssize(pointers)});
}

}  // namespace

void check_graph(const Subgraph& subgraph) {
    convops_error error;
    const convops_status status = with_desc(subgraph, {}, [&](const convops_graph_desc& desc) {
        return convops_graph_create(&desc, nullptr, &error);
    });
    if (status != CONVOPS_OK) throw Refusal(error.message);
}

Graph create_graph(const Subgraph& subgraph, int32_t compute_dtype) {
    Buffers aligned(subgraph.constants.size());
    for (const Tensor* constant : subgraph.constants) {
        aligned.add_input(constant->data, constant->bytes(), constant->dtype);
    }
    return with_desc(subgraph, aligned.addresses(), [&](convops_graph_desc desc) {
        desc.compute_dtype = compute_dtype;
        return Graph(desc);
    });
}

}  // namespace convops::onnx

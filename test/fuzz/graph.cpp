// A graph's JSON. It is refused with a message, or it can be made, fused and unfused, and planned.
#include <array>
#include <string>
#include <vector>

#include "graph_checks.hpp"

namespace {

struct Constant {
    const char* name;
    std::vector<int64_t> dims;
};

const std::array<Constant, 5> kConstants = {
    {{"w", {4, 4, 3, 3}}, {"d", {4, 1, 3}}, {"m", {4, 4}}, {"v", {4}}, {"s", {4, 1, 1}}}};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
    static const std::vector<float> values(4 * 4 * 3 * 3, 0.5F);
    std::array<convops_tensor_desc, kConstants.size()> tensors{};
    std::array<const convops_tensor_desc*, kConstants.size()> pointers{};
    for (size_t i = 0; i < kConstants.size(); ++i) {
        tensors[i] = {.struct_size = sizeof tensors[i],
                      .name = kConstants[i].name,
                      .rank = std::ssize(kConstants[i].dims),
                      .dims = kConstants[i].dims.data(),
                      .data = values.data()};
        pointers[i] = &tensors[i];
    }
    const std::string json(bytes, bytes + size);
    convops_graph_desc desc{.struct_size = sizeof desc,
                            .json = json.c_str(),
                            .constants = pointers.data(),
                            .constant_count = std::ssize(pointers)};
    convops_error error{};
    if (!is_accepted(convops_graph_create(&desc, nullptr, &error), error)) return 0;
    for (desc.unfused = 0; desc.unfused <= 1; ++desc.unfused) {
        convops_graph* graph = nullptr;
        expect(convops_graph_create(&desc, &graph, &error) == CONVOPS_OK, error.message);
        plan(graph);
        convops_graph_destroy(graph);
    }
    return 0;
}

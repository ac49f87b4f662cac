#include "onnx/file/node_order.hpp"

#include <queue>
#include <set>

#include "core/base/error.hpp"
#include "core/problem/names.hpp"

namespace convops::onnx {
namespace {

using NameSet = std::set<std::string_view>;
using Visit = std::function<void(std::string_view)>;

// What the node reads, with what its subgraphs read from outside themselves.
NameSet names_read(const NodeProto& node, const Visit& visit) {
    NameSet names(node.inputs.begin(), node.inputs.end());
    for (const AttributeProto& attribute : node.attributes) {
        visit(attribute.name);
        if (!attribute.graph) continue;
        const GraphProto& body = *attribute.graph;
        NameSet inner;
        const auto define = [&](std::string_view name) {
            visit(name);
            inner.erase(name);
        };
        for (const NodeProto& part : body.nodes) inner.merge(names_read(part, visit));
        for (const ValueInfoProto& output : body.outputs) {
            visit(output.name);
            inner.insert(output.name);
        }
        for (const NodeProto& part : body.nodes) std::ranges::for_each(part.outputs, define);
        for (const ValueInfoProto& input : body.inputs) define(input.name);
        for (const TensorProto& constant : body.initializers) define(constant.name);
        names.merge(inner);
    }
    visit(node.name);
    for (const std::string_view name : node.inputs) visit(name);
    names.erase("");
    return names;
}

}  // namespace

std::vector<const NodeProto*> order_nodes(const GraphProto& graph, const Visit& visit) {
    const size_t count = graph.nodes.size();
    std::map<std::string_view, size_t> writers;
    for (size_t i = 0; i < count; ++i) {
        for (const std::string_view name : graph.nodes[i].outputs) {
            visit(name);
            writers.emplace(name, i);
        }
    }
    std::vector<std::vector<size_t>> readers(count);
    std::vector<size_t> awaited(count);
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < count; ++i) {
        for (const std::string_view name : names_read(graph.nodes[i], visit)) {
            const auto writer = writers.find(name);
            if (writer == writers.end()) continue;
            readers[writer->second].push_back(i);
            ++awaited[i];
        }
        if (awaited[i] == 0) ready.push(i);
    }

    std::vector<const NodeProto*> order;
    while (!ready.empty()) {
        const size_t next = ready.top();
        ready.pop();
        order.push_back(&graph.nodes[next]);
        for (const size_t reader : readers[next]) {
            if (--awaited[reader] == 0) ready.push(reader);
        }
    }
    for (size_t i = 0; i < count; ++i) {
        if (awaited[i] == 0) continue;
        core::fail(core::Status::kInvalid,
                   "its nodes make a cycle, on which a node of type {} waits",
                   core::excerpt(graph.nodes[i].op_type));
    }
    return order;
}

}  // namespace convops::onnx

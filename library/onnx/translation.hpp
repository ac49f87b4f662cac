// What an operator's translator works with: one ONNX node in, nodes of a convops graph out.
#pragma once

#include <cmath>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "onnx/model.hpp"

namespace convops::onnx {

// Why a node is left to ONNX Runtime.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void require(bool holds, const std::string& reason) {
    if (!holds) throw Refusal(reason);
}

// A node of a graph's JSON. An input is the name of a tensor, a number, a list of
// numbers, or null.
struct GraphNode {
    std::string name;
    std::string op;
    std::vector<Attribute> inputs;
    std::vector<std::string> outputs;
    Attributes keys;
};

// Whatever is asked for and is not there throws a Refusal.
class Translation {
public:
    explicit Translation(const Node& node) : node_(node) {}

    const Node& node() const { return node_; }

    bool has_input(size_t index) const;
    const Tensor& input(size_t index) const;
    // The name of an input, or null where it is left out.
    Attribute operand(size_t index) const;
    int64_t rank(size_t index = 0) const;

    template <class T>
    std::optional<T> find(const std::string& attribute) {
        read_.insert(attribute);
        const auto found = node_.attributes.find(attribute);
        if (found == node_.attributes.end()) return {};
        require(std::holds_alternative<T>(found->second), attribute + " has an unexpected type");
        return std::get<T>(found->second);
    }

    int64_t integer(const std::string& attribute, int64_t fallback) {
        return find<int64_t>(attribute).value_or(fallback);
    }

    double real(const std::string& attribute, double fallback) {
        const double value = find<double>(attribute).value_or(fallback);
        require(std::isfinite(value), "its " + attribute + " is not finite");
        return value;
    }

    std::string text(const std::string& attribute, const std::string& fallback) {
        return find<std::string>(attribute).value_or(fallback);
    }

    // Marks an attribute as having no bearing on the result.
    void ignore(const std::string& attribute) { read_.insert(attribute); }

    // A parameter that older opsets give as an attribute, and newer ones as a constant input.
    // A list is empty where the parameter is left out.
    Integers integers(const std::string& name, size_t index);
    Reals reals(const std::string& name, size_t index);
    std::optional<double> scalar(const std::string& name, size_t index);

    // Adds a node and returns the name of its result. The last one writes the ONNX node's outputs.
    std::string emit(const std::string& op, std::vector<Attribute> inputs, Attributes keys = {});
    void emit(GraphNode node) { emitted_.push_back(std::move(node)); }

    // Refuses a node with an attribute that nothing read: a later opset may have added it.
    std::vector<GraphNode> finish();

private:
    template <class List>
    List parameter(const std::string& name, size_t index);

    const Node& node_;
    std::set<std::string> read_;
    std::vector<GraphNode> emitted_;
};

// The graph nodes that compute an ONNX node.
std::vector<GraphNode> translate(const Node& node);

}  // namespace convops::onnx

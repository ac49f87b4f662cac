// Checked access to a node's inputs and attributes. What is asked for and is not there throws a
// Refusal, so a rule may read a node from a file that nothing has validated.
#pragma once

#include <set>
#include <stdexcept>
#include <string>

#include "onnx/model.hpp"

namespace convops::onnx {

// Why a node cannot be part of a graph.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void require(bool holds, std::string_view reason) {
    if (!holds) throw Refusal(std::string(reason));
}

// A negative axis counts from the last.
int64_t resolve_axis(int64_t axis, int64_t rank);

class NodeReader {
public:
    explicit NodeReader(const Node& node) : node_(node) {}

    const Node& node() const { return node_; }

    bool has_input(size_t index) const;
    const Tensor& input(size_t index) const;
    const Tensor& result() const;  // the first output
    int64_t rank(size_t index = 0) const;
    // With kOpenSize for each size that is not fixed.
    Integers shape(size_t index = 0) const;

    template <class T>
    std::optional<T> find(const std::string& attribute) {
        read_.insert(attribute);
        const auto found = node_.attributes.find(attribute);
        if (found == node_.attributes.end()) return {};
        require(std::holds_alternative<T>(found->second), attribute + " has an unexpected type");
        return std::get<T>(found->second);
    }

    int64_t integer(const std::string& attribute, int64_t fallback);
    double real(const std::string& attribute, double fallback);
    std::string text(const std::string& attribute, const std::string& fallback);
    // Of the first input, and not negative.
    int64_t axis(int64_t fallback);

    // Marks an attribute as having no bearing on the result.
    void ignore(const std::string& attribute) { read_.insert(attribute); }

    // A parameter that older opsets give as an attribute, and newer ones as an input. A list is
    // empty where the parameter is left out. Only `sizes` may depend on the sizes of a run.
    Integers integers(const std::string& name, size_t index);
    Sizes sizes(const std::string& name, size_t index);
    Reals reals(const std::string& name, size_t index);
    std::optional<double> scalar(const std::string& name, size_t index);

    // A later opset may have added an attribute that changes the result.
    void require_all_attributes_read() const;

private:
    template <class List>
    List parameter(const std::string& name, size_t index);

    const Node& node_;
    std::set<std::string> read_;
};

}  // namespace convops::onnx

// Working out the nodes whose inputs are constants, as a runtime does before it plans a model.
#pragma once

#include "onnx/file/constants.hpp"
#include "onnx/file/elements.hpp"
#include "onnx/node_reader.hpp"

namespace convops::onnx {

// Makes the node's outputs constants, if it can, and says whether it did. A node that it cannot
// fold, or that is malformed, is left to the mapping.
bool fold(const Node& node, Constants& constants);

// Whether `fold` has a rule for the operator.
bool can_fold(const std::string& op);

// What a rule works with. It reads attributes as a translator does, and refuses as one does.
class Fold : public NodeReader {
public:
    Fold(const Node& node, Constants& constants) : NodeReader(node), constants_(constants) {}

    const Integers& dims(size_t index = 0) const { return *input(index).shape; }

    // For a rule that reads more elements than it writes.
    void spend(int64_t elements) { constants_.spend(elements); }

    // The next output, whose elements `fill` writes. They start as zeros.
    template <class Fill>
    void add_result(ElementType type, Integers sizes, Fill fill) {
        require(bytes_per_element(type) > 0, "convops lacks the type of its result");
        const bool is_empty = count_elements(sizes) == 0;
        constants_.compute(results_.emplace_back(), type, std::move(sizes), [&](char* elements) {
            if (!is_empty) fill(elements);
        });
    }

    // The next output, whose element i is value(i).
    template <class Value>
    void add_numbers(ElementType type, const Integers& sizes, Value value) {
        const int64_t count = count_elements(sizes);
        add_result(type, sizes, [&](char* elements) {
            for (int64_t i = 0; i < count; ++i) store_number(value(i), type, elements, i);
        });
    }

    // The next output, which is the elements of input 0 in another shape.
    void add_reshaped(Integers sizes);

    // Hands the results to the node's outputs.
    void deliver();

private:
    Constants& constants_;
    std::vector<Tensor> results_;
};

// Visits the positions of a shape in row-major order, and gives the offset of each in a tensor.
class Walk {
public:
    Walk(Integers shape, Integers strides, int64_t first = 0)
        : shape_(std::move(shape)),
          strides_(std::move(strides)),
          position_(shape_.size()),
          offset_(first) {}

    // Over `shape`, in a dense tensor whose own shape broadcasts to it.
    static Walk broadcasting(const Integers& own, const Integers& shape);

    int64_t next();

private:
    Integers shape_;
    Integers strides_;
    Integers position_;
    int64_t offset_;
};

Integers dense_strides(const Integers& shape);
Integers checked_broadcast(Integers a, const Integers& b);

using FoldRules = std::map<std::string_view, void (*)(Fold&)>;

FoldRules arithmetic_fold_rules();
FoldRules movement_fold_rules();

}  // namespace convops::onnx

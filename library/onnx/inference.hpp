// Works out the types and shapes of a model's tensors, and evaluates its shape arithmetic.
//
// A file need not state any of these, and ONNX's own inference gives up after a Reshape to a
// computed shape. But a graph must know the ranks of its inputs, and some rules need sizes.
#pragma once

#include "onnx/node_reader.hpp"

namespace convops::onnx {

// What an operator's shape rule works with. A rule that throws a Refusal keeps what it had set, so
// it sets the type first, then the rank, and last the sizes.
class Inference : public NodeReader {
public:
    using NodeReader::NodeReader;

    // A type that is known already stays. An output that gets none has that of the first input.
    void set_type(ElementType type, size_t output = 0);

    void set_rank(int64_t rank, size_t output = 0);

    // An open size keeps what was known of it.
    void set_shape(Integers shape, size_t output = 0);

    // These inputs and the first output have one rank, so any of them gives it to the others.
    void share_rank(const std::vector<size_t>& inputs);

private:
    Tensor* output_at(size_t index) const;
};

// From the node's inputs. What it cannot tell stays as it was.
void infer_outputs(Node& node);

// For every node. If an input has an open size, the sizes that the model stores for the tensors
// within are forgotten first: people open a model's inputs, and leave those as they were.
void infer_tensors(Model& model);

// Open if either is, or if the result is out of range.
int64_t add_sizes(int64_t a, int64_t b);
int64_t multiply_sizes(int64_t a, int64_t b);

// Of the sizes on the axes [first, end).
int64_t product_of_sizes(const Integers& shape, int64_t first, int64_t end);

Integers broadcast_shapes(Integers a, Integers b);

}  // namespace convops::onnx

// The ops that a node may have. Each file of this folder has a few that belong together: how they
// are read, their shapes, and their steps.
#pragma once

#include "graph/io/node_reader.hpp"

namespace convops::graph {

// A node's outputs.
struct Results {
    Results(ValueId only) : values{only} {}
    Results(std::vector<ValueId> several) : values(std::move(several)) {}

    std::vector<ValueId> values;
};

inline constexpr bool kChecksDtypes = true;

struct OpSyntax {
    const char* name;
    std::vector<const char*> keys;  // besides those that every node has
    size_t least_inputs;
    size_t most_inputs;
    Results (*read)(NodeReader& node);
    bool checks_dtypes = false;  // in `read`. Else each input must be one of the graph's floats
    size_t most_outputs = 1;
    Shape optional_inputs{};  // among the least
};

using OpTable = std::vector<OpSyntax>;

// A line for each file, which defines the function operators::NAME.
#define CONVOPS_OPERATOR_FILES(FILE) \
    FILE(batch_norm)                 \
    FILE(cast)                       \
    FILE(concat)                     \
    FILE(conv)                       \
    FILE(depth_to_space)             \
    FILE(elementwise)                \
    FILE(expand)                     \
    FILE(group_norm)                 \
    FILE(layer_norm)                 \
    FILE(matmul)                     \
    FILE(pad)                        \
    FILE(pool)                       \
    FILE(quantize)                   \
    FILE(reduce)                     \
    FILE(reshape)                    \
    FILE(slice)                      \
    FILE(softmax)                    \
    FILE(transpose)                  \
    FILE(unpool)                     \
    FILE(upsample)

namespace operators {
#define CONVOPS_DECLARE_OPERATORS(NAME) OpTable NAME();
CONVOPS_OPERATOR_FILES(CONVOPS_DECLARE_OPERATORS)
#undef CONVOPS_DECLARE_OPERATORS
}  // namespace operators

// Unsupported for an unknown name, which a later release may know.
const OpSyntax& find_op(const std::string& name);

}  // namespace convops::graph

// All that the mapping knows of an ONNX operator is its rule. Each file of this folder has the
// rules of a family of operators, and lists them at its end.
#pragma once

#include <algorithm>
#include <map>
#include <string_view>

#include "onnx/inference.hpp"
#include "onnx/translation.hpp"

namespace convops::onnx {

// What takes an operator's time, for a host that weighs whether to hand it over.
enum class Work {
    kView,         // nothing: the elements stay where they are
    kMove,         // a copy, which strides may spare
    kElementwise,  // a pass over its operands
    kRows,         // a few passes, as in a reduction, a norm, a softmax, a pooling or a resizing
    kConvolution,
    kProduct,
};

// The types of result for which there is a translation. Bytes are 8-bit codes, and bools.
enum class Results { kFloats, kFloatsOrBytes, kAny };

struct Rule {
    void (*infer)(Inference&);
    // Null for an operator that is known only so that the nodes after it have shapes.
    void (*translate)(Translation&) = nullptr;
    Work work = Work::kElementwise;
    Results results = Results::kFloats;
    // The elements of the result, where the inputs are shape arithmetic. Its shape is fixed.
    Sizes (*evaluate)(NodeReader&) = nullptr;
    size_t weights = 1;  // the input that is the second factor of a convolution or a product
    bool takes_doubles = false;
};

using Rules = std::map<std::string_view, Rule>;

// Null for an operator that the mapping has never heard of.
const Rule* find_rule(std::string_view op);

Rules activation_rules();
Rules arithmetic_rules();
Rules foreign_rules();
Rules layer_rules();
Rules logic_rules();
Rules norm_rules();
Rules part_rules();
Rules product_rules();
Rules quantized_rules();
Rules reduction_rules();
Rules resize_rules();
Rules shape_rules();
Rules size_rules();
Rules slice_rules();

inline constexpr double kLeakyReluSlope = 0.01;  // the default

// Batch and channels come before the spatial axes.
inline constexpr int64_t kFirstSpatialAxis = 2;

// Shape rules that many operators share.
void infer_like_input(Inference& in);
void infer_broadcast(Inference& in);
void infer_product(Inference& in, size_t second);
void infer_concat(Inference& in, const std::vector<size_t>& parts);

// A graph's op, as the argument of a template.
template <size_t kLength>
struct OpName {
    constexpr OpName(const char (&name)[kLength]) { std::copy_n(name, kLength, text); }

    char text[kLength];
};

// Translations that several share.
template <OpName kOp>
void emit_unary(Translation& t) {
    t.emit(kOp.text, {t.operand(0)});
}

std::string emit_softmax(Translation& t, const Attribute& x, bool takes_log, int64_t opset);
// Emits a Reshape, the Gemm before it and the Reshape before that as one product, if it can.
bool emit_reshaped_gemm(Translation& reshape);

// The elements of an input of shape arithmetic, as they are, and broadcast to the result's shape.
Sizes elements_of(NodeReader& node, size_t index);
Sizes broadcast_elements(NodeReader& node, size_t index);

// The result's elements, if those along its axis i lie `strides[i]` apart in `source`.
Sizes strided_elements(const NodeReader& node, const Sizes& source, int64_t first,
                       const Integers& strides);

// With kOpenSize for each expression.
Integers fixed_or_open(const Sizes& sizes);

// How many of first, first + step, ... come before `limit`.
int64_t count_steps(int64_t first, int64_t limit, int64_t step);

// Of a dense tensor, in elements.
Integers strides_of(const Integers& shape);

// Spreads values for some axes over all of them. With no axes, the values are for all already.
template <class List>
List for_every_axis(const List& values, const Integers& axes, List all) {
    require(values.size() == (axes.empty() ? all.size() : axes.size()),
            "it does not have one value for each axis");
    if (axes.empty()) return values;
    for (size_t i = 0; i < axes.size(); ++i) {
        all[resolve_axis(axes[i], std::ssize(all))] = values[i];
    }
    return all;
}

// The axes [first, rank).
Integers axes_from(int64_t first, int64_t rank);

}  // namespace convops::onnx

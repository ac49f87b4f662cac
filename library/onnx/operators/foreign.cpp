// Operators that convops does not run. Their shapes let the nodes after them be claimed.

#include "onnx/operators/rules.hpp"

namespace convops::onnx {
namespace {

void infer_same_rank(Inference& in) { in.share_rank({0}); }

void infer_test(Inference& in) {
    in.set_type(ElementType::kBool);
    infer_like_input(in);
}

void infer_random_like(Inference& in) {
    in.set_type(static_cast<ElementType>(in.integer("dtype", 0)));
    infer_like_input(in);
}

void infer_gather_elements(Inference& in) {
    in.share_rank({0, 1});
    in.set_shape(in.shape(1));
}

void infer_gather_nd(Inference& in) {
    Integers shape = in.shape(1);
    require(!shape.empty() && shape.back() != kOpenSize, "the length of an index is open");
    const int64_t batch = std::clamp<int64_t>(in.integer("batch_dims", 0), 0, in.rank());
    const int64_t indexed = batch + shape.back();
    shape.pop_back();
    for (int64_t axis = indexed; axis < in.rank(); ++axis) {
        shape.push_back(in.input(0).fixed_size(axis));
    }
    in.set_shape(shape);
}

void infer_non_zero(Inference& in) {
    in.set_type(ElementType::kInt64);
    in.set_rank(2);
    if (in.rank() > 0) in.set_shape({in.rank(), kOpenSize});
}

void infer_top_k(Inference& in) {
    in.set_type(ElementType::kInt64, 1);
    Integers shape = in.shape();
    shape[in.axis(-1)] = kOpenSize;
    in.set_shape(shape, 0);
    in.set_shape(shape, 1);
}

// The outputs are the sequence of hidden states, and then the last states.
void infer_recurrent(Inference& in) {
    const size_t outputs = in.node().outputs.size();
    for (size_t i = 0; i < outputs; ++i) in.set_rank(i == 0 ? 4 : 3, i);
    require(in.integer("layout", 0) == 0, "its batch comes first");
    const int64_t directions = in.input(1).fixed_size(0);
    const int64_t batch = in.input(0).fixed_size(1);
    const int64_t hidden = in.integer("hidden_size", kOpenSize);
    in.set_shape({in.input(0).fixed_size(0), directions, batch, hidden});
    for (size_t i = 1; i < outputs; ++i) in.set_shape({directions, batch, hidden}, i);
}

void infer_stft(Inference& in) { in.set_shape({kOpenSize, kOpenSize, kOpenSize, 2}); }

template <int64_t kRank>
void infer_rank(Inference& in) {
    in.set_rank(kRank);
}

void infer_dynamic_quantize(Inference& in) {
    in.set_type(ElementType::kUint8, 0);
    in.set_type(ElementType::kUint8, 2);
    in.set_rank(0, 1);
    in.set_rank(0, 2);
    infer_like_input(in);
}

void infer_integer_product(Inference& in) {
    in.set_type(ElementType::kInt32);
    infer_product(in, 1);
}

}  // namespace

Rules foreign_rules() {
    Rules rules = {
        {"DynamicQuantizeLinear", {infer_dynamic_quantize}},
        {"GRU", {infer_recurrent}},
        {"GatherElements", {infer_gather_elements}},
        {"GatherND", {infer_gather_nd}},
        {"IsInf", {infer_test}},
        {"LSTM", {infer_recurrent}},
        {"MatMulInteger", {infer_integer_product}},
        {"Mod", {infer_broadcast}},
        {"NonZero", {infer_non_zero}},
        {"RNN", {infer_recurrent}},
        {"RandomNormalLike", {infer_random_like}},
        {"RandomUniformLike", {infer_random_like}},
        {"RoiAlign", {infer_rank<4>}},
        {"STFT", {infer_stft}},
        {"TopK", {infer_top_k}},
    };
    for (const char* op : {"Acos",
                           "Acosh",
                           "Asin",
                           "Asinh",
                           "Atan",
                           "Atanh",
                           "Celu",
                           "Cosh",
                           "CumSum",
                           "Hardmax",
                           "LRN",
                           "MeanVarianceNormalization",
                           "ScatterElements",
                           "ScatterND",
                           "Selu",
                           "Shrink",
                           "Sign",
                           "Sinh",
                           "Softsign",
                           "Tan",
                           "ThresholdedRelu",
                           "Trilu"}) {
        rules.emplace(op, Rule{infer_like_input});
    }
    for (const char* op : {"DFT", "GridSample", "Tile"}) {
        rules.emplace(op, Rule{infer_same_rank});
    }
    return rules;
}

}  // namespace convops::onnx

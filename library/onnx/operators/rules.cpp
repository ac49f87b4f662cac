#include "onnx/operators/rules.hpp"

#include <numeric>

namespace convops::onnx {
namespace {

Rules all_rules() {
    Rules all;
    for (const auto family :
         {activation_rules, arithmetic_rules, foreign_rules, layer_rules, logic_rules, norm_rules,
          part_rules, product_rules, quantized_rules, reduction_rules, resize_rules, shape_rules,
          size_rules, slice_rules}) {
        all.merge(family());
    }
    return all;
}

}  // namespace

const Rule* find_rule(std::string_view op) {
    static const Rules rules = all_rules();
    const auto found = rules.find(op);
    return found == rules.end() ? nullptr : &found->second;
}

void infer_like_input(Inference& in) {
    in.share_rank({0});
    in.set_shape(in.shape());
}

void infer_broadcast(Inference& in) {
    Integers shape = in.shape();
    for (size_t i = 1; in.has_input(i); ++i) shape = broadcast_shapes(shape, in.shape(i));
    in.set_shape(shape);
}

Integers axes_from(int64_t first, int64_t rank) {
    Integers axes(rank - first);
    std::iota(axes.begin(), axes.end(), first);
    return axes;
}

}  // namespace convops::onnx

#include "graph/ir/size_list.hpp"

#include "core/problem/shape.hpp"

namespace convops::graph {

std::optional<int64_t> SizeExpression::evaluate(const Inputs& inputs) const {
    if (kind == Kind::kNumber) return number;
    if (kind == Kind::kSizeOf) {
        const int64_t size = inputs.shape(input)[number];
        return size == kUnknown ? std::nullopt : std::optional(size);
    }
    const std::optional<int64_t> a = terms[0].evaluate(inputs);
    const std::optional<int64_t> b = terms[1].evaluate(inputs);
    if (!a || !b) return std::nullopt;
    if (kind == Kind::kMultiply) return checked_product(*a, *b, "a size");
    const int64_t first = checked_product(*a, 1, "a size");
    const int64_t second = checked_product(*b, 1, "a size");
    if (kind == Kind::kAdd) return first + second;
    if (kind == Kind::kSubtract) return first - second;
    require(second != 0, "a size ({}) is divided by zero", first);
    return first / second;
}

Shape evaluate(const SizeList& sizes, const Inputs& inputs, int64_t unknown) {
    Shape shape;
    for (const SizeExpression& size : sizes) {
        shape.push_back(size.evaluate(inputs).value_or(unknown));
    }
    return shape;
}

bool is_known(const SizeList& sizes, const Inputs& inputs) {
    return std::ranges::all_of(
        sizes, [&](const SizeExpression& size) { return size.evaluate(inputs).has_value(); });
}

}  // namespace convops::graph

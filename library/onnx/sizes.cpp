#include "onnx/sizes.hpp"

#include <algorithm>

namespace convops::onnx {
namespace {

// An expression is written out as a tree, so one that is squared again and again would double.
constexpr int kMaxTerms = 16;

std::optional<int64_t> combine_numbers(Size::Operation operation, int64_t a, int64_t b) {
    int64_t result = 0;
    bool fails = true;
    switch (operation) {
        case Size::Operation::kAdd:
            fails = __builtin_add_overflow(a, b, &result);
            break;
        case Size::Operation::kSubtract:
            fails = __builtin_sub_overflow(a, b, &result);
            break;
        case Size::Operation::kMultiply:
            fails = __builtin_mul_overflow(a, b, &result);
            break;
        case Size::Operation::kDivide:
            fails = b == 0 || (a == INT64_MIN && b == -1);
            if (!fails) result = a / b;
            break;
        case Size::Operation::kSizeOf:
            break;
    }
    if (fails) return {};
    return result;
}

}  // namespace

Size Size::of(const std::string& tensor, int64_t axis) {
    Size size;
    size.expression_ = std::make_shared<Expression>(Expression{Operation::kSizeOf, tensor, axis});
    return size;
}

std::optional<Size> Size::combine(Operation operation, const Size& a, const Size& b) {
    if (a.number() && b.number()) return combine_numbers(operation, a.number_, b.number_);
    const bool scales = operation == Operation::kMultiply || operation == Operation::kDivide;
    if (b.number() == (scales ? 1 : 0)) return a;
    if (operation == Operation::kDivide && b.number() == 0) return {};
    if (a.terms_ + b.terms_ > kMaxTerms) return {};
    Size size;
    size.expression_ = std::make_shared<Expression>(Expression{operation, {}, 0, {a, b}});
    size.terms_ = a.terms_ + b.terms_;
    return size;
}

std::optional<int64_t> Size::number() const {
    if (expression_) return {};
    return number_;
}

bool Size::may_be_negative() const {
    if (!expression_) return number_ < 0;
    return expression_->operation == Operation::kSubtract ||
           std::ranges::any_of(expression_->operands, &Size::may_be_negative);
}

bool Size::operator==(const Size& other) const {
    if (expression_ && other.expression_) return *expression_ == *other.expression_;
    return number() == other.number();
}

std::vector<std::string> tensor_names(const Sizes& sizes) {
    std::vector<std::string> names;
    for (const Size& size : sizes) {
        const Size::Expression* expression = size.expression();
        if (!expression) continue;
        if (expression->operation == Size::Operation::kSizeOf) names.push_back(expression->tensor);
        std::ranges::move(tensor_names(expression->operands), std::back_inserter(names));
    }
    return names;
}

std::optional<std::vector<int64_t>> as_numbers(const Sizes& sizes) {
    std::vector<int64_t> numbers;
    for (const Size& size : sizes) {
        if (!size.number()) return {};
        numbers.push_back(*size.number());
    }
    return numbers;
}

}  // namespace convops::onnx

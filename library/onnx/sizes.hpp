// The integers of a model's shape arithmetic: numbers, and expressions that a plan works out.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace convops::onnx {

class Size {
public:
    enum class Operation { kSizeOf, kAdd, kSubtract, kMultiply, kDivide };

    struct Expression {
        Operation operation;
        std::string tensor;          // of kSizeOf
        int64_t axis;                // likewise
        std::vector<Size> operands;  // of the others

        bool operator==(const Expression&) const = default;
    };

    Size(int64_t number = 0) : number_(number) {}

    static Size of(const std::string& tensor, int64_t axis);

    // Nothing if it overflows, divides by zero or grows too long. Division is toward zero.
    static std::optional<Size> combine(Operation operation, const Size& a, const Size& b);

    // Each is empty where the other is not.
    std::optional<int64_t> number() const;
    const Expression* expression() const { return expression_.get(); }

    bool may_be_negative() const;

    bool operator==(const Size& other) const;

private:
    int64_t number_;
    std::shared_ptr<const Expression> expression_;
    int terms_ = 1;
};

using Sizes = std::vector<Size>;

// Of the tensors whose sizes they read.
std::vector<std::string> tensor_names(const Sizes& sizes);

// Nothing if one of them is an expression.
std::optional<std::vector<int64_t>> as_numbers(const Sizes& sizes);

}  // namespace convops::onnx

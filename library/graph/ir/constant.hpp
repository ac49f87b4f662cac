// A graph's constants: where they come from, and the form in which it keeps them.
#pragma once

#include <functional>
#include <memory>

#include "graph/ir/view.hpp"

namespace convops::graph {

// Dense and row-major.
using Constant = std::vector<float>;
// The same in an integer type or in f64, which is known from elsewhere.
using RawConstant = std::vector<std::byte>;

// A constant as the caller has it.
struct HostTensor {
    TensorView view;
    const void* data = nullptr;
    std::shared_ptr<const void> owner{};
};

// Empty for a name that it does not have.
using ConstantLookup = std::function<std::optional<HostTensor>(const std::string& name)>;

Constant to_constant(const HostTensor& tensor);
RawConstant to_raw_constant(const HostTensor& tensor);

}  // namespace convops::graph

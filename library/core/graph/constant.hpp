// A graph's constants: where they come from, and the form in which it keeps them.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "core/graph/view.hpp"

namespace convops::core {

// Dense and row-major.
using Constant = std::vector<float>;
// The same in an integer type, which is known from elsewhere.
using IntegerConstant = std::vector<std::byte>;

// A constant as the caller has it.
struct HostTensor {
    TensorView view;
    const void* data = nullptr;
    std::shared_ptr<const void> owner{};
};

// Empty for a name that it does not have.
using ConstantLookup = std::function<std::optional<HostTensor>(const std::string& name)>;

Constant to_constant(const HostTensor& tensor);
IntegerConstant to_integer_constant(const HostTensor& tensor);

// The text of a graph file, or the header of a safetensors file, may be no longer.
inline constexpr size_t kMaxGraphBytes = 16 << 20;

std::string read_graph_file(const std::filesystem::path& path);

// Reads each tensor when it is asked for. A file that does not exist has none.
ConstantLookup open_safetensors(const std::filesystem::path& path, bool reads_data);

}  // namespace convops::core

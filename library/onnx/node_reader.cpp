#include "onnx/node_reader.hpp"

#include <fmt/core.h>

#include <cmath>

namespace convops::onnx {

int64_t resolve_axis(int64_t axis, int64_t rank) {
    require(axis >= -rank && axis < rank, "an axis is out of range");
    return axis < 0 ? axis + rank : axis;
}

bool NodeReader::has_input(size_t index) const {
    return index < node_.inputs.size() && node_.inputs[index];
}

const Tensor& NodeReader::input(size_t index) const {
    if (!has_input(index)) throw Refusal(fmt::format("input {} is missing", index));
    return *node_.inputs[index];
}

const Tensor& NodeReader::result() const {
    require(!node_.outputs.empty() && node_.outputs[0], "its first output is missing");
    return *node_.outputs[0];
}

int64_t NodeReader::rank(size_t index) const {
    const Tensor& tensor = input(index);
    if (!tensor.shape) throw Refusal("the rank of '" + tensor.name + "' is not known");
    if (tensor.rank() > kMaxRank) throw Refusal("the rank of '" + tensor.name + "' is too high");
    return tensor.rank();
}

Integers NodeReader::shape(size_t index) const {
    Integers fixed(rank(index));
    for (size_t axis = 0; axis < fixed.size(); ++axis) fixed[axis] = input(index).fixed_size(axis);
    return fixed;
}

int64_t NodeReader::integer(const std::string& attribute, int64_t fallback) {
    return find<int64_t>(attribute).value_or(fallback);
}

double NodeReader::real(const std::string& attribute, double fallback) {
    const double value = find<double>(attribute).value_or(fallback);
    require(std::isfinite(value), "its " + attribute + " is not finite");
    return value;
}

std::string NodeReader::text(const std::string& attribute, const std::string& fallback) {
    return find<std::string>(attribute).value_or(fallback);
}

int64_t NodeReader::axis(int64_t fallback) {
    return resolve_axis(integer("axis", fallback), rank());
}

template <class List>
List NodeReader::parameter(const std::string& name, size_t index) {
    if (!has_input(index)) return find<List>(name).value_or(List{});
    const List* elements = std::get_if<List>(&input(index).elements);
    require(elements != nullptr, "its input '" + name + "' is not a short constant");
    return *elements;
}

Integers NodeReader::integers(const std::string& name, size_t index) {
    return parameter<Integers>(name, index);
}

Sizes NodeReader::sizes(const std::string& name, size_t index) {
    if (has_input(index) && !std::holds_alternative<Integers>(input(index).elements)) {
        const Sizes* elements = std::get_if<Sizes>(&input(index).elements);
        require(elements != nullptr,
                "its input '" + name + "' does not follow from constants and sizes");
        return *elements;
    }
    const Integers numbers = integers(name, index);
    return {numbers.begin(), numbers.end()};
}

Reals NodeReader::reals(const std::string& name, size_t index) {
    return parameter<Reals>(name, index);
}

std::optional<double> NodeReader::scalar(const std::string& name, size_t index) {
    if (!has_input(index)) return find<double>(name);
    const Reals values = reals(name, index);
    require(values.size() == 1, "its input '" + name + "' is not one number");
    return values[0];
}

void NodeReader::require_all_attributes_read() const {
    for (const auto& [name, value] : node_.attributes) {
        require(read_.contains(name), "convops does not know the attribute " + name);
    }
}

}  // namespace convops::onnx

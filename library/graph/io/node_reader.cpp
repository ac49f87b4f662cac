#include "graph/io/node_reader.hpp"

#include "core/base/json.hpp"

namespace convops::graph {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

int64_t checked_axis(int64_t axis, int64_t rank, const char* key) {
    require(axis >= -rank && axis < rank, "{} ({}) must be an axis of a tensor of rank {}", key,
            axis, rank);
    return axis < 0 ? axis + rank : axis;
}

void check_length(size_t length, const char* key) {
    if (length <= kMaxRank) return;
    fail(Status::kUnsupported, "{} has {} values, but the rank of a tensor is at most {}", key,
         length, kMaxRank);
}

const char* advice_for(DType dtype) {
    if (dtype == DType::kF64) {
        return "f32, f16 or bf16: only a convolution or a pooling takes f64, in all of its inputs";
    }
    if (dtype == DType::kI64) return "a float: only max_unpool takes i64, as its indices";
    return is_fp8(dtype) ? "f32, f16 or bf16: cast it first" : "a float: dequantize it first";
}

void make_integers(Value& numbers, DType dtype, const char* what) {
    const Constant& reals = *numbers.constant;
    RawConstant integers(reals.size() * size_of(dtype));
    for (int64_t i = 0; i < std::ssize(reals); ++i) {
        const double real = reals[i];
        const bool fits = is_int8(dtype) ? real >= lowest_code(dtype) && real <= highest_code(dtype)
                                         : real >= INT32_MIN && real <= INT32_MAX;
        require(fits && real == std::floor(real), "{} ({}) must be a whole number that fits {}",
                what, real, name_of(dtype));
        store_integer(integers.data(), dtype, i, static_cast<int32_t>(real));
    }
    numbers.constant.reset();
    numbers.raw = std::make_shared<RawConstant>(std::move(integers));
    numbers.storage = {dtype};
}

}  // namespace

Shape NodeReader::list(const char* key) const {
    fields.demand(key);
    const std::vector<int64_t> values = fields.list(key, true);
    check_length(values.size(), key);
    return values;
}

SizeExpression NodeReader::read_size(const Json& size, const char* key) {
    if (!size.is_object()) return {.number = to_integer(size, key)};
    // In the order of the kinds, after kNumber.
    constexpr std::array kForms = {"size_of", "add", "subtract", "multiply", "divide"};
    const Fields form(size, "a size", kForms);
    const Json& pair = size.empty() ? size : size.front();
    expect(size.size() == 1 && pair.is_array() && pair.size() == 2, "a size", size,
           "have one key, with a list of two values");
    const auto found = std::ranges::find(kForms, size.begin().key());
    const auto kind = static_cast<SizeExpression::Kind>(1 + (found - kForms.begin()));
    if (kind != SizeExpression::Kind::kSizeOf) {
        return {.kind = kind, .terms = {read_size(pair[0], key), read_size(pair[1], key)}};
    }
    to_text(pair[0], "the tensor of size_of");
    const ValueId tensor = find_tensor_(pair[0]);
    // The first input is not among those that are measured, so that a pass may replace it.
    const auto measured = std::find(written_.inputs.begin() + 1, written_.inputs.end(), tensor);
    const size_t input = measured - written_.inputs.begin();
    if (input == count()) written_.inputs.push_back(tensor);
    require(count() <= kMaxPorts, "its sizes must measure at most {} tensors", kMaxPorts);
    constexpr const char* kAxis = "the axis of size_of";
    return {kind, checked_axis(to_integer(pair[1], kAxis), std::ssize(shape(input)), kAxis), input};
}

SizeList NodeReader::sizes(const char* key) {
    const Json& given = fields.demand(key);
    if (!given.is_array()) return {read_size(given, key)};
    check_length(given.size(), key);
    SizeList read;
    for (const Json& size : given) read.push_back(read_size(size, key));
    return read;
}

SizeList NodeReader::spatial_sizes(const char* key) {
    const SizeList read = sizes(key);
    const size_t count = shape().size() - 2;
    require(read.size() == 1 || read.size() == count,
            "{} ({}) must have one value, or one for each of the {} spatial dimensions", key,
            quoted(fields.demand(key)), count);
    return read.size() == count ? read : SizeList(count, read[0]);
}

int64_t NodeReader::axis(int64_t fallback) const {
    return checked_axis(fields.integer("axis", fallback), rank(), "axis");
}

Shape NodeReader::axes(int64_t of_rank) const {
    Shape read = list("axes");
    for (int64_t& axis : read) axis = checked_axis(axis, of_rank, "a value in axes");
    for (const int64_t axis : read) {
        require(std::ranges::count(read, axis) == 1, "axes names axis {} twice", axis);
    }
    return read;
}

Shape NodeReader::sorted_axes(int64_t of_rank) const {
    Shape read = axes(of_rank);
    read.sort();
    return read;
}

float NodeReader::epsilon() const {
    const float read = fields.real("epsilon", kDefaultEpsilon);
    require(read >= 0 && std::isfinite(read), "epsilon ({}) must be finite and at least 0", read);
    return read;
}

const char* NodeReader::dtype_name(size_t input) const {
    return dtype(input) == DType::kDefault ? "a float" : name_of(dtype(input));
}

void NodeReader::require_float(size_t input) const {
    if (dtype(input) == DType::kDefault) return;
    fail(Status::kUnsupported, "inputs[{}] ({}) must be {}", input, dtype_name(input),
         advice_for(dtype(input)));
}

void NodeReader::require_floats() const {
    for (size_t i = 0; i < count(); ++i) require_float(i);
}

void NodeReader::require_float_or_int8() const {
    if (!is_int8(dtype(0))) require_float(0);
}

Storage NodeReader::require_floats_or_f64(size_t inputs) const {
    const bool is_f64 = dtype(0) == DType::kF64;
    for (size_t i = 0; i < std::min(inputs, count()); ++i) {
        if (!is_f64) require_float(i);
        if (!is_f64 || !has(i) || dtype(i) == DType::kF64) continue;
        fail(Status::kUnsupported, "inputs[{}] ({}) must be f64, as x is", i, dtype_name(i));
    }
    return {dtype(0)};
}

void NodeReader::read_zero_point(size_t i, DType wanted, const char* what) {
    if (!has(i)) return;
    Value& given = mutable_network().values[input(i)];
    if (given.constant && given.name.empty()) make_integers(given, wanted, what);
    require(dtype(i) == wanted, "{} ({}) must be {}, as its tensor is", what, dtype_name(i),
            name_of(wanted));
}

}  // namespace convops::graph

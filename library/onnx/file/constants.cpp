#include "onnx/file/constants.hpp"

#include <charconv>

#include "core/problem/names.hpp"
#include "onnx/file/elements.hpp"
#include "onnx/file/limits.hpp"

namespace convops::onnx {
namespace {

std::optional<size_t> external_number(const TensorProto& proto, std::string_view key) {
    const auto found = proto.external_data.find(key);
    if (found == proto.external_data.end()) return {};
    const std::string_view text = found->second;
    size_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    core::require(error == std::errc{} && end == text.data() + text.size(),
                  "the {} of its external data ({}) must be a whole number", key,
                  core::excerpt(text));
    return number;
}

}  // namespace

void Constants::spend(int64_t elements) {
    const int64_t limit =
        limits::kFoldedElements + limits::kFoldedElementsPerFileByte * files_.bytes();
    spent_elements_ += elements;
    if (spent_elements_ <= limit) return;
    core::fail(core::Status::kUnsupported,
               "working out the model's constants takes {} elements so far, over the limit of {}",
               spent_elements_, limit);
}

char* Constants::allocate(ElementType type, const Integers& shape) {
    const int64_t count = count_elements(shape);
    spend(count);
    return buffers_.emplace_back(count * bytes_per_element(type), '\0').data();
}

std::optional<std::string_view> Constants::external_bytes(const TensorProto& proto, size_t count) {
    const auto location = proto.external_data.find("location");
    core::require(location != proto.external_data.end(), "its external data has no location");
    const size_t offset = external_number(proto, "offset").value_or(0);
    const size_t length = external_number(proto, "length").value_or(0);
    core::require(length == 0 || length == count,
                  "its shape takes {} bytes, but its external data has {}", count, length);
    std::string_view file;
    try {
        file = files_.external(location->second);
    } catch (const core::Failure& failure) {
        if (failure.status() != core::Status::kIoError) throw;
        if (!missing_data_) missing_data_ = failure;
        return {};
    }
    core::require(
        offset <= file.size() && count <= file.size() - offset,
        R"(its external data ("{}") {}: it has {} bytes, and the tensor is the {} from {})",
        core::excerpt(location->second),
        is_lfs_pointer(file) ? "is a Git LFS pointer" : "is cut short", file.size(), count, offset);
    return file.substr(offset, count);
}

void Constants::read_dense(const TensorProto& proto, Tensor& tensor) {
    const int64_t count = count_elements(proto.dims);
    tensor.set_type(ElementType{proto.type});
    tensor.shape = proto.dims;
    const size_t element_bytes = bytes_per_element(tensor.type);
    if (element_bytes == 0) return;

    std::optional<std::string_view> bytes = proto.raw_data;
    if (proto.is_external) {
        bytes = external_bytes(proto, count * element_bytes);
        if (!bytes) return;
    } else if (bytes) {
        core::require(bytes->size() == count * element_bytes,
                      "its shape takes {} bytes, but it holds {}", count * element_bytes,
                      bytes->size());
    } else {
        spend(std::ssize(proto.message));  // a function's constant is decoded at each call
        bytes = typed_elements(proto, count, element_bytes, buffers_.emplace_back());
    }
    if (count <= kMaxParameterElements) spend(count);  // the mapping copies those
    tensor.set_constant(proto.dims, bytes->data());
}

// An index is a position in row-major order, or a row with a position on each axis.
void Constants::read_sparse(const TensorProto& proto, Tensor& tensor) {
    const Integers& shape = proto.sparse_dims;
    const int64_t count = count_elements(shape);
    Tensor values;
    Tensor indices;
    read_dense(proto, values);
    read_dense(*proto.sparse_indices, indices);
    tensor.set_type(values.type);
    tensor.shape = shape;
    if (!values.is_constant || !indices.is_constant) return;

    const Integers extents = indices.rank() == 2 ? shape : Integers{count};
    core::require(indices.size() == values.size() * std::ssize(extents),
                  "it needs one index for each of its values");
    spend(values.size() + indices.size());
    compute(tensor, values.type, shape, [&](char* elements) {
        for (int64_t i = 0, next = 0; i < values.size(); ++i) {
            int64_t position = 0;
            for (const int64_t extent : extents) {
                const Number index = load_number(indices, next++);
                core::require(index >= 0 && index < extent, "one of its indices is out of range");
                position = position * extent + static_cast<int64_t>(index);
            }
            store_number(load_number(values, i), values.type, elements, position);
        }
    });
}

void Constants::read(const TensorProto& proto, Tensor& tensor) {
    if (proto.sparse_indices) return read_sparse(proto, tensor);
    read_dense(proto, tensor);
}

void Constants::read(const Attribute& value, Tensor& tensor) {
    const auto from_list = [&](ElementType type, const auto& list, Integers shape) {
        compute(tensor, type, std::move(shape), [&](char* elements) {
            for (int64_t i = 0; i < std::ssize(list); ++i) store_number(list[i], type, elements, i);
        });
    };
    if (const auto* integer = std::get_if<int64_t>(&value)) {
        from_list(ElementType::kInt64, Integers{*integer}, {});
    } else if (const auto* real = std::get_if<double>(&value)) {
        from_list(ElementType::kFloat, Reals{*real}, {});
    } else if (const auto* integers = std::get_if<Integers>(&value)) {
        from_list(ElementType::kInt64, *integers, {std::ssize(*integers)});
    } else if (const auto* reals = std::get_if<Reals>(&value)) {
        from_list(ElementType::kFloat, *reals, {std::ssize(*reals)});
    }
}

}  // namespace convops::onnx

// The bytes of a model's constants: in its files where they can be, and else in memory that is
// held here.
#pragma once

#include <deque>

#include "core/base/error.hpp"
#include "onnx/file/model_files.hpp"
#include "onnx/file/proto.hpp"

namespace convops::onnx {

class Constants {
public:
    explicit Constants(ModelFiles& files) : files_(files) {}

    // Sets the type and the shape. The tensor becomes a constant too, unless its type is one that
    // fills no whole bytes, or its external data is missing.
    void read(const TensorProto& proto, Tensor& tensor);

    // The same from a number or a list of them. Any other value leaves the tensor with no type.
    void read(const Attribute& value, Tensor& tensor);

    // Makes `tensor` a constant, whose elements `fill` writes. They start as zeros.
    template <class Fill>
    void compute(Tensor& tensor, ElementType type, Integers shape, Fill fill) {
        char* elements = allocate(type, shape);
        fill(elements);
        tensor.set_type(type);
        tensor.set_constant(std::move(shape), elements);
    }

    // Fails once the work on constants passes its limit.
    void spend(int64_t elements);

    // Why the first file of external data that is missing could not be read.
    const std::optional<core::Failure>& missing_data() const { return missing_data_; }

private:
    char* allocate(ElementType type, const Integers& shape);
    std::optional<std::string_view> external_bytes(const TensorProto& proto, size_t count);
    void read_dense(const TensorProto& proto, Tensor& tensor);
    void read_sparse(const TensorProto& proto, Tensor& tensor);

    ModelFiles& files_;
    std::deque<std::string> buffers_;
    int64_t spent_elements_ = 0;
    std::optional<core::Failure> missing_data_;
};

}  // namespace convops::onnx

// The messages of onnx.proto that hold tensors.
#pragma once

#include "onnx/file/proto.hpp"
#include "onnx/file/wire.hpp"

namespace convops::onnx {

TensorProto parse_tensor(wire::FieldReader& reader, std::string_view bytes);
TensorProto parse_sparse_tensor(wire::FieldReader& reader, protozero::pbf_reader field);

}  // namespace convops::onnx

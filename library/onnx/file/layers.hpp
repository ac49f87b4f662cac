// A model's convolutions and poolings, each alone, as problems.
#pragma once

#include "core/base/json.hpp"
#include "onnx/file/file_model.hpp"

namespace convops::onnx {

// Whether it convolves or pools, be convops able to or not.
bool is_layer(const Node& node);

// The `layers` of docs/onnx.md.
nlohmann::ordered_json list_layers(const FileModel& file);

}  // namespace convops::onnx

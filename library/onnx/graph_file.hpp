// A group as a graph file, which convops-profiler reads. These throw if a file cannot be written.
#pragma once

#include <filesystem>
#include <string_view>

#include "onnx/subgraph.hpp"

namespace convops::onnx {

// Makes the file's folder if need be.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& parts);

void write_graph_json(const std::filesystem::path& path, const GraphText& text);

// Writes the constants beside the JSON at `path`, in the safetensors format.
void write_graph_constants(std::filesystem::path path, const std::vector<const Tensor*>& constants);

}  // namespace convops::onnx

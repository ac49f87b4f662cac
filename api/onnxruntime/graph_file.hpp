// A group as a graph file, which convops-profiler reads. These throw if a file cannot be written.
#pragma once

#include <filesystem>

#include "subgraph.hpp"

namespace convops::onnx {

void write_graph_json(const std::filesystem::path& path, const GraphText& text);

// Writes the constants beside the JSON at `path`, in the safetensors format.
void write_graph_constants(std::filesystem::path path, const std::vector<const Tensor*>& constants);

}  // namespace convops::onnx

// Reading graphs: their JSON, and their constants' files.
#pragma once

#include <filesystem>

#include "graph/ir/network.hpp"

namespace convops::graph {

// The text of a graph file, or the header of a safetensors file, may be no longer.
inline constexpr size_t kMaxGraphBytes = 16 << 20;

std::string read_graph_file(const std::filesystem::path& path);

// Reads each tensor when it is asked for. A file that does not exist has none.
ConstantLookup open_safetensors(const std::filesystem::path& path, bool reads_data);

// Validates the JSON, and infers what shapes it can. Without `reads_data`, constants stay empty.
Network parse_network(std::string_view text, const ConstantLookup& constants, bool reads_data);

}  // namespace convops::graph

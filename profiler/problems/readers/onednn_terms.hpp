// The notation that benchdnn's input and oneDNN's verbose log have in common.
#pragma once

#include <string_view>

#include "problems/readers/reader.hpp"

namespace profiler::readers {

bool is_benchdnn_descriptor(std::string_view line);

// The shape in a descriptor such as mb1ic3ih224oc64kh7sh2ph3, for one of the library's `op` names.
Cells parse_benchdnn_descriptor(std::string_view descriptor, const std::string& op);

// Whether the library has this data type.
bool is_known_type(std::string_view type);

bool is_int8_type(std::string_view type);

// int8 or fp8.
bool is_scaled_type(std::string_view type);

// The layout of a format tag. Blocked ones stand for a framework's channels-first tensors.
const char* layout_of_tag(std::string_view tag);

// Makes an epilogue of steps such as "sum:0.5+eltwise_relu": one addend, then one activation.
// Returns a note if a step does not fit.
std::string add_post_ops(std::string_view steps, Cells& cells);

}  // namespace profiler::readers

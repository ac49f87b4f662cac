// What the reader of ONNX files refuses to go past. docs/onnx.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace convops::onnx::limits {

// Protobuf's own. External data has no limit.
inline constexpr int64_t kFileBytes = (int64_t{1} << 31) - 1;

// With the bodies of functions and branches, each time that they are used.
inline constexpr int64_t kNodes = 65536;

inline constexpr int64_t kTensors = 4 * kNodes;
inline constexpr int64_t kOperands = 4 * kNodes;  // the inputs of all nodes

// Fields of messages, and numbers in lists, other than the elements of tensors. A long name counts
// as several, each time that it is inlined.
inline constexpr int64_t kFields = int64_t{1} << 22;
inline constexpr size_t kNameBytesPerField = 64;

// Of graphs in attributes, and of calls of functions.
inline constexpr int kNesting = 32;

// Of a name, or of any other text that is read.
inline constexpr size_t kTextBytes = 4096;

// Of a constant, or of a stated shape. A graph's own tensors have fewer axes.
inline constexpr size_t kRank = 16;

// Of one tensor.
inline constexpr int64_t kElements = int64_t{1} << 56;

// Folding may compute this many elements in all, and more in a larger model.
#ifdef CONVOPS_FUZZING  // whose build would take a minute over one input
inline constexpr int64_t kFoldedElements = int64_t{1} << 16;
#else
inline constexpr int64_t kFoldedElements = int64_t{1} << 25;
#endif
inline constexpr int64_t kFoldedElementsPerFileByte = 2;

// Of the files of external data.
inline constexpr size_t kDataFiles = 16384;

}  // namespace convops::onnx::limits

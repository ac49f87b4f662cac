// A model from a file, in the state in which a runtime hands one to the mapping: its functions and
// its decided branches inlined, its constants folded, and its types and shapes inferred.
#pragma once

#include <deque>
#include <set>

#include "onnx/file/constants.hpp"

namespace convops::onnx {

using InputShapes = std::map<std::string, Integers>;

// Of a sequence whose length depends on data, such as the frames that a voice is to speak.
inline constexpr int64_t kAssumedLength = 128;

class FileModel {
public:
    // `shapes` replace those that the model gives its inputs. With `assumes_lengths`, a Range that
    // depends on data gets kAssumedLength elements. A failure names the file.
    FileModel(const std::filesystem::path& path, const InputShapes& shapes, bool assumes_lengths);

    ModelFiles files;
    Constants constants{files};
    Model model;  // its tensors: the nodes are below, where their number need not be known ahead
    // In topological order. The bodies of branches and loops come before their own nodes, which
    // capture the bodies' outputs.
    std::deque<Node> nodes;
    std::vector<const Tensor*> inputs;
    std::vector<const Tensor*> outputs;
    // Those that would be constants, if no input's size were open.
    std::set<const Tensor*> made_from_sizes;
    bool has_assumed_length = false;
};

}  // namespace convops::onnx

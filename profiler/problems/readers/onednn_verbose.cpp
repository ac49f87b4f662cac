// The lines that oneDNN prints under ONEDNN_VERBOSE. Releases from 1.0 on differ in what comes
// before "exec", and agree on the fields after it.
#include <fmt/format.h>

#include <algorithm>

#include "problems/readers/formats.hpp"
#include "problems/readers/onednn_terms.hpp"

namespace profiler::readers {
namespace {

enum Field { kEngine, kKind, kKernel, kPropagation, kTensors, kAttributes, kAlgorithm, kShape };

struct Tensor {
    std::string dtype;  // empty if there is no such tensor
    std::string tag;
};

// "src:f32:a:blocked:acdb::f0", and in older releases "src_f32::blocked:acdb:f0" or "diff_src_..."
Tensor find_tensor(std::string_view tensors, std::string_view role) {
    for (std::string_view word : words(tensors)) {
        word = without_prefix(word, "diff_");
        if (!word.starts_with(role) || word.size() == role.size()) continue;
        const std::vector<std::string_view> parts = split(word.substr(role.size() + 1), ":");
        if (parts[0] == "undef") break;
        return {std::string(parts[0]), std::string(parts.size() > 3 ? parts[3] : "")};
    }
    return {};
}

// The rest of a quantized problem's types do not follow from its source's.
void add_quantized_types(std::string_view tensors, Cells& cells) {
    const std::string result = find_tensor(tensors, "dst").dtype;
    if (is_known_type(result) && result != cells["dtype"]) {
        set_operand(cells, "output", "dtype", result);
    }
    if (find_tensor(tensors, "bia").dtype == "f32" && result != "s32") {
        set_operand(cells, "bias", "dtype", "f32");
    }
}

std::string_view find_post_ops(std::string_view attributes) {
    for (const std::string_view word : words(attributes)) {
        const std::string_view steps = without_prefix(word, "attr-post-ops:");
        if (steps != word) return steps;
    }
    return {};
}

// Empty for the other primitives.
std::string op_of(std::string_view kind, std::string_view algorithm) {
    if (kind == "convolution") return "conv";
    if (kind == "deconvolution") return "conv_transpose";
    if (!kind.starts_with("pooling")) return "";
    return algorithm.ends_with("max") ? "max_pool" : "avg_pool";
}

std::string direction_of(std::string_view propagation) {
    if (propagation.starts_with("forward")) return "fwd";
    if (propagation == "backward_data") return "bwd_data";
    if (propagation == "backward_weights") return "bwd_weight";
    throw BadInput(fmt::format("the propagation kind ({}) is unknown", excerpt(propagation)));
}

// A line that is not of an execution matters only if it names a layer.
LogRecord skip_other_event(const std::vector<std::string_view>& fields) {
    const auto is_layer = [](std::string_view field) { return !op_of(field, "").empty(); };
    if (std::ranges::none_of(fields, is_layer)) return {};
    return {.notes = {"skipped oneDNN's lines on creating a primitive; only \"exec\" is a run"}};
}

}  // namespace

LogRecord parse_onednn_verbose(const LogLine& line) {
    std::vector<std::string_view> fields = split(line.after, ",");
    const auto exec = std::ranges::find(fields, "exec");
    if (exec == fields.end()) return skip_other_event(fields);
    if (std::find(fields.begin(), exec, "graph") != exec) {
        return {.notes = {"skipped oneDNN's graph partitions, whose lines lack the strides"}};
    }
    fields.erase(fields.begin(), exec + 1);
    const bool is_whole = fields.size() > kShape + 1;  // the time comes last
    fields.resize(kShape + 1);
    if (!fields[kKind].empty() && !fields[kEngine].starts_with("cpu") &&
        !fields[kEngine].starts_with("gpu")) {
        return {.notes = {"skipped the lines of MKL-DNN 0.x, which do not give the data type"}};
    }
    const std::string op = op_of(fields[kKind], fields[kAlgorithm]);
    if (op.empty()) return {.notes = {"skipped oneDNN's primitive " + excerpt(fields[kKind])}};
    if (!is_whole) throw BadInput("this line of ONEDNN_VERBOSE is cut short");

    const Tensor source = find_tensor(fields[kTensors], "src");
    if (!is_known_type(source.dtype) || source.dtype == "s32") {
        return {.notes = {"skipped oneDNN's primitives of the type " + excerpt(source.dtype)}};
    }
    Cells cells = parse_benchdnn_descriptor(fields[kShape], op);
    cells["direction"] = direction_of(fields[kPropagation]);
    cells["dtype"] = source.dtype;
    cells["layout"] = layout_of_tag(source.tag);
    if (!find_tensor(fields[kTensors], "bia").dtype.empty()) cells["bias"] = "true";
    if (is_scaled_type(source.dtype)) add_quantized_types(fields[kTensors], cells);
    if (op == "max_pool" && fields[kPropagation] == "forward_training") cells["indices"] = "true";
    if (fields[kAlgorithm].ends_with("exclude_padding")) cells["count_include_pad"] = "false";

    LogRecord record;
    const std::string note = add_post_ops(find_post_ops(fields[kAttributes]), cells);
    if (!note.empty()) record.notes.push_back(note);
    record.problems.push_back(problem_json(cells));
    return record;
}

}  // namespace profiler::readers

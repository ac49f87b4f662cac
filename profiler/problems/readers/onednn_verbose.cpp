// The lines that oneDNN prints under ONEDNN_VERBOSE. Releases differ in what comes before "exec",
// and agree on the fields after it.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

enum Field { kEngine, kKind, kKernel, kPropagation, kTensors, kAttributes, kAlgorithm, kShape };

struct Tensor {
    std::string dtype;  // empty if there is no such tensor
    bool channels_last = false;
};

// "src:f32:a:blocked:acdb::f0", and in older releases "src_f32::blocked:acdb:f0" or "diff_src_..."
Tensor find_tensor(std::string_view tensors, std::string_view role) {
    for (std::string_view word : words(tensors)) {
        if (word.starts_with("diff_")) word.remove_prefix(5);
        if (!word.starts_with(role) || word.size() == role.size()) continue;
        const std::vector<std::string_view> parts = split(word.substr(role.size() + 1), ":");
        if (parts[0] == "undef") break;
        const std::string_view tag = parts.size() > 3 ? parts[3] : "";
        return {std::string(parts[0]), tag == "acb" || tag == "acdb" || tag == "acdeb"};
    }
    return {};
}

double parameter(const std::vector<std::string_view>& step, size_t i, double fallback = 0) {
    if (i < step.size()) std::from_chars(step[i].begin(), step[i].end(), fallback);
    return fallback;
}

// Empty if the library has none like it.
std::string activation_for(const std::vector<std::string_view>& step) {
    const std::string_view name = step[0];
    if (name == "eltwise_relu" && parameter(step, 1) != 0) {
        return fmt::format(R"({{"kind":"leaky_relu","slope":{}}})", parameter(step, 1));
    }
    if (name.starts_with("eltwise_clip")) {
        return fmt::format(R"({{"kind":"clamp","min":{},"max":{}}})", parameter(step, 1),
                           parameter(step, 2));
    }
    const Cells plain = {{"eltwise_relu", "relu"},           {"eltwise_gelu_erf", "gelu"},
                         {"eltwise_gelu_tanh", "gelu_tanh"}, {"eltwise_swish", "silu"},
                         {"eltwise_hardswish", "hardswish"}, {"eltwise_logistic", "sigmoid"}};
    const auto found = plain.find(std::string(name));
    return found == plain.end() ? "" : found->second;
}

// The epilogue is one addend and then one activation. Returns the first post-op that does not fit.
std::string_view add_post_ops(std::string_view attributes, Cells& cells) {
    constexpr std::string_view kMark = "attr-post-ops:";
    const size_t start = attributes.find(kMark);
    if (start == std::string_view::npos) return {};
    for (const std::string_view text :
         words(split(attributes.substr(start + kMark.size()), " ")[0], "+")) {
        const std::vector<std::string_view> step = split(text, ":");
        if (cells.contains("activation")) return step[0];
        if ((step[0] == "sum" || step[0] == "binary_add") && !cells.contains("addend")) {
            cells["addend"] = "true";
            cells["beta"] = fmt::format("{}", parameter(step, 1, 1));
        } else if (const std::string activation = activation_for(step); !activation.empty()) {
            cells["activation"] = activation;
        } else {
            return step[0];
        }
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

}  // namespace

LogLine parse_onednn_verbose(std::string_view record) {
    std::vector<std::string_view> fields = split(record, ",");
    const auto exec = std::ranges::find(fields, "exec");
    if (exec == fields.end()) return {};
    fields.erase(fields.begin(), exec + 1);
    const bool is_whole = fields.size() > kShape + 1;  // the time comes last
    fields.resize(kShape + 1);
    const std::string op = op_of(fields[kKind], fields[kAlgorithm]);
    if (op.empty()) return {};
    if (!is_whole) throw BadInput("this line of ONEDNN_VERBOSE is cut short");

    const Tensor source = find_tensor(fields[kTensors], "src");
    if (source.dtype != "f32" && source.dtype != "f16" && source.dtype != "bf16") {
        return {.note = "skipped oneDNN's primitives of the type " + excerpt(source.dtype)};
    }
    Cells cells = parse_benchdnn_descriptor(fields[kShape], op);
    cells["direction"] = direction_of(fields[kPropagation]);
    cells["dtype"] = source.dtype;
    // oneDNN's blocked layouts stand for a framework's channels-first tensors.
    cells["layout"] = source.channels_last ? "channels_last" : "channels_first";
    if (!find_tensor(fields[kTensors], "bia").dtype.empty()) cells["bias"] = "true";
    if (op == "max_pool" && fields[kPropagation] == "forward_training") cells["indices"] = "true";
    if (fields[kAlgorithm].ends_with("exclude_padding")) cells["count_include_pad"] = "false";

    LogLine result;
    if (const std::string_view rest = add_post_ops(fields[kAttributes], cells); !rest.empty()) {
        result.note = "left out oneDNN's post-ops from " + excerpt(rest) + " on";
    }
    result.problems.push_back(problem_json(cells));
    return result;
}

}  // namespace profiler::readers

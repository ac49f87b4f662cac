#include "problems/readers/onednn_terms.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "problems/readers/text.hpp"

namespace profiler::readers {
namespace {

using Step = std::vector<std::string_view>;  // a name and its parameters

double parameter(const Step& step, size_t i, double fallback = 0) {
    if (i < step.size()) std::from_chars(step[i].begin(), step[i].end(), fallback);
    return fallback;
}

std::string real_json(double number) {
    return std::isfinite(number) ? fmt::format("{}", number) : fmt::format(R"("{}")", number);
}

// Empty if the library has none like it.
std::string activation_for(const Step& step) {
    const std::string_view name = without_prefix(step[0], "eltwise_");
    if (name == "relu" && parameter(step, 1) != 0) {
        return fmt::format(R"({{"kind":"leaky_relu","slope":{}}})", real_json(parameter(step, 1)));
    }
    if (name.starts_with("clip")) {
        return fmt::format(R"({{"kind":"clamp","min":{},"max":{}}})", real_json(parameter(step, 1)),
                           real_json(parameter(step, 2)));
    }
    const Cells plain = {{"relu", "relu"},           {"gelu_erf", "gelu"},
                         {"gelu_tanh", "gelu_tanh"}, {"swish", "silu"},
                         {"hardswish", "hardswish"}, {"logistic", "sigmoid"},
                         {"tanh", "tanh"},           {"mish", "mish"}};
    const auto found = plain.find(std::string(name));
    return found == plain.end() ? "" : found->second;
}

}  // namespace

bool is_known_type(std::string_view type) {
    return is_one_of(type, "f32 f16 bf16 f64 f8_e4m3 f8_e5m2 u8 s8 s32");
}

bool is_int8_type(std::string_view type) { return is_one_of(type, "u8 s8"); }

bool is_scaled_type(std::string_view type) { return is_int8_type(type) || type.starts_with("f8"); }

const char* layout_of_tag(std::string_view tag) {
    const bool is_last = is_one_of(tag, "axb acb acdb acdeb nxc nwc nhwc ndhwc owi ohwi odhwi");
    return is_last ? "channels_last" : "channels_first";
}

std::string add_post_ops(std::string_view steps, Cells& cells) {
    for (const std::string_view text : words(steps, "+;")) {
        const Step step = split(text, ":");
        const bool is_last = cells.contains("activation");
        const std::string activation = activation_for(step);
        if (!is_last && !cells.contains("addend") && is_one_of(step[0], "sum add binary_add")) {
            cells["addend"] = "true";
            // A quantized problem's factor is an operand.
            if (!is_scaled_type(cells["dtype"])) {
                cells["beta"] = fmt::format("{}", parameter(step, 1, 1));
            }
        } else if (!is_last && !activation.empty()) {
            cells["activation"] = activation;
        } else {
            return "left out oneDNN's post-ops from " + excerpt(step[0]) + " on";
        }
    }
    return "";
}

}  // namespace profiler::readers

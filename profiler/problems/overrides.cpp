#include "problems/overrides.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "problems/readers/text.hpp"

namespace profiler {

std::string checked_name(const std::string& key, const std::string& text) {
    readers::Cells probe = {{"input", "1x1x1"}, {"out_channels", "1"}, {"kernel", "1"}};
    if (key == "op" && text.starts_with("adaptive")) {
        throw BadInput("benchdnn descriptors have no adaptive pooling");
    }
    if (key == "op" && readers::is_one_of(text, "deform_conv max_unpool lp_pool")) {
        throw BadInput("benchdnn descriptors have no " + text);
    }
    probe[key] = text;
    try {
        return Json::parse(convops::Problem(readers::problem_json(probe)).json())[key];
    } catch (const convops::Error& error) {
        throw BadInput(fmt::format("--{}", error.what()));
    }
}

Json Overrides::apply(Json problem) const {
    problem.erase("output");
    if (batch) problem["input"][0] = *batch;
    problem.update(keys);
    if (problem["direction"] != "fwd") problem.erase("activation");
    const std::string dtype = keys.contains("dtype") ? keys["dtype"].get<std::string>() : "";
    if (!dtype.empty() && !readers::is_one_of(dtype, "u8 s8")) {
        if (!dtype.starts_with("f8")) problem.erase("scale");
        problem.erase("weights_zero_point");
    }
    if (!problem.contains("operands")) return problem;
    for (const auto& [role, operand] : problem["operands"].items()) {
        const bool is_f32_bias = role.ends_with("bias") && operand.value("dtype", "") == "f32";
        if (!dtype.empty() && (!is_f32_bias || dtype == "f64")) operand.erase("dtype");
        if (keys.contains("layout")) {
            operand.erase("layout");
            operand.erase("strides");
        }
    }
    return problem;
}

std::vector<Overrides> expand_overrides(const Settings& settings) {
    std::vector<Overrides> all;
    for (const readers::Cells& values : readers::combinations(settings.overrides)) {
        Overrides& overrides = all.emplace_back();
        std::vector<std::string> swept;
        for (auto [key, text] : values) {
            if (key == "batch") {
                overrides.batch = std::stoll(text);
            } else if (key == "threads") {
                overrides.threads = std::stoll(text);
            } else {
                text = checked_name(key, text);
                overrides.keys[key] = text;
            }
            if (settings.sweeps(key)) swept.push_back(key + " " + text);
        }
        if (!swept.empty()) overrides.label = fmt::format(" ({})", fmt::join(swept, ", "));
    }
    return all;
}

}  // namespace profiler

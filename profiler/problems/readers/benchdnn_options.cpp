#include "problems/readers/benchdnn_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "problems/readers/formats.hpp"
#include "problems/readers/onednn_terms.hpp"

namespace profiler::readers {
namespace {

constexpr std::string_view kDrivers =
    "conv deconv pool binary bnorm brgemm concat eltwise gnorm graph ip lnorm lrn matmul prelu "
    "reduction reorder resampling rnn shuffle softmax sum zeropad";
constexpr std::string_view kProblemOptions =
    "dir dt bia-dt mb stag wtag dtag tag alg attr-post-ops";
// These say how benchdnn runs a problem.
constexpr std::string_view kRunOptions =
    "mode mode-modifier skip-impl impl allow-enum-tags-only engine verbose canonical cold-cache "
    "ctx-init ctx-exe fast-ref fix-times-per-prb max-ms-per-prb repeats-per-prb perf-template "
    "attr-scratchpad mem-check summary";

constexpr std::string_view kDirections = "fwd_b fwd_d fwd_i bwd_d bwd_w bwd_wb";
constexpr std::string_view kConvAlgorithms =
    "direct wino auto convolution_direct convolution_winograd convolution_auto "
    "deconvolution_direct deconvolution_winograd";
constexpr std::string_view kPoolAlgorithms =
    "max avg_np avg_p pooling_max pooling_avg_exclude_padding pooling_avg_include_padding";
constexpr std::string_view kTypes =
    "f32 f16 bf16 f64 tf32 s32 s8 u8 s4 u4 f8_e5m2 f8_e4m3 f4_e2m1 f4_e3m0";

std::string value_or(const Cells& options, const char* name, const std::string& fallback = "") {
    const auto found = options.find(name);
    return found == options.end() ? fallback : found->second;
}

// "bf16:bf16:f32", or as --cfg had it, "bf16bf16f32" and "f32_full".
std::vector<std::string> parse_types(const std::string& text) {
    const std::vector<std::string_view> known = words(kTypes);
    std::vector<std::string> types;
    for (std::string_view rest = text; types.empty() || !(rest.empty() || rest.starts_with('_'));) {
        const auto type =
            std::ranges::find_if(known, [&](std::string_view t) { return rest.starts_with(t); });
        if (type == known.end() || types.size() == 3) {
            throw BadInput(fmt::format("--dt ({}) must be a data type, or those of src:wei:dst",
                                       excerpt(text)));
        }
        types.emplace_back(*type);
        rest = without_prefix(rest.substr(type->size()), ":");
    }
    return types;
}

void check_value(const std::string& name, const std::string& value) {
    if (name == "dt") parse_types(value);
    if (name == "mb") to_integer(value, "--mb", 0, INT64_MAX);
    if (name == "dir") check_one_of("--dir", value, kDirections);
    if (name == "bia-dt" && value != "undef") check_one_of("--bia-dt", value, kTypes);
    if (name == "alg") {
        check_one_of("--alg", value, fmt::format("{} {}", kPoolAlgorithms, kConvAlgorithms));
    }
}

void add_types(const std::vector<std::string>& types, Cells& cells) {
    cells["dtype"] = types[0];
    const std::string inherited = is_int8_type(types[0]) ? "s8" : types[0];
    if (types.size() == 3 && types[1] != inherited) {
        set_operand(cells, "weights", "dtype", types[1]);
    }
    if (types.back() != types[0]) set_operand(cells, "output", "dtype", types.back());
}

// A tensor whose tag is "any" follows the first that has one.
void add_layouts(const Cells& options, Cells& cells) {
    for (const auto& [option, role] :
         {std::pair{"tag", "input"}, {"stag", "input"}, {"dtag", "output"}, {"wtag", "weights"}}) {
        const std::string tag = value_or(options, option, "any");
        const bool is_plain = is_one_of(tag, "abx axb oiw owi oihw ohwi oidhw odhwi");
        if (tag == "any" || (std::string_view(role) == "weights" && !is_plain)) continue;
        const std::string layout = layout_of_tag(tag);
        if (cells.try_emplace("layout", layout).first->second != layout) {
            set_operand(cells, role, "layout", layout);
        }
    }
}

void add_direction(const Cells& options, Cells& cells) {
    const bool is_conv = cells["op"].starts_with("conv");
    const std::string direction = value_or(options, "dir", is_conv ? "fwd_b" : "fwd_d");
    if (direction == "bwd_d") {
        cells["direction"] = "bwd_data";
        return;
    }
    if (direction.starts_with("bwd_w")) cells["direction"] = "bwd_weight";
    if (cells["op"] == "max_pool" && direction == "fwd_d") cells["indices"] = "true";
    std::string inherited = cells["dtype"];
    if (is_scaled_type(inherited)) inherited = is_int8_type(inherited) ? "s32" : "f32";
    const std::string bias =
        value_or(options, "bia-dt", direction.ends_with('b') ? inherited : "undef");
    if (!is_conv || bias == "undef") return;
    cells["bias"] = "true";
    if (bias != inherited) set_operand(cells, "bias", "dtype", bias);
}

}  // namespace

void BenchdnnOptions::set(const std::string& name, const std::string& values) {
    has_options_ = true;
    if (name == "reset" || (values.empty() && is_one_of(name, kDrivers))) {
        if (name != "reset") driver_ = name;
        lists_.clear();
        return;
    }
    const bool is_read = driver_.empty() || is_one_of(driver_, "conv deconv pool");
    if (name == "batch" || is_one_of(name, kRunOptions) || !is_read) return;
    const std::string option = name == "cfg" ? "dt" : name;
    if (!is_one_of(option, kProblemOptions)) {
        if (!values.empty()) sink_.note("left out benchdnn's option " + excerpt("--" + name));
        return;
    }
    lists_.erase(option);
    if (values.empty()) return;  // which restores the default
    std::vector<std::string> list;
    for (const std::string_view value : split(values, ",")) {
        list.push_back(lower(value));
        check_value(option, list.back());
    }
    lists_[option] = list;
}

// The driver decides. Without one, --op does, or else an option that only pooling has.
std::string BenchdnnOptions::op_for(const Cells& options) const {
    if (driver_ == "conv") return "conv";
    if (driver_ == "deconv") return "conv_transpose";
    std::string asked = driver_.empty() ? sink_.op() : "";
    const std::string algorithm = value_or(options, "alg");
    if (is_one_of(algorithm, kPoolAlgorithms)) {
        return algorithm.ends_with("max") ? "max_pool" : "avg_pool";
    }
    if (!asked.empty()) return asked;
    if (driver_ == "pool" || options.contains("tag")) return "max_pool";
    sink_.note("benchdnn descriptors name no operation, so --op conv is assumed");
    return "conv";
}

std::vector<std::string> BenchdnnOptions::problems(std::string_view descriptor) const {
    if (!driver_.empty() && !is_one_of(driver_, "conv deconv pool")) {
        sink_.note("skipped the problems of benchdnn's driver --" + driver_);
        return {};
    }
    std::vector<std::string> found;
    for (const Cells& options : combinations(lists_)) {
        Cells cells = parse_benchdnn_descriptor(descriptor, op_for(options));
        const std::string type_names = value_or(options, "dt", "f32");
        const std::vector<std::string> types = parse_types(type_names);
        if (!std::ranges::all_of(types, is_known_type) || types[0] == "s32") {
            sink_.note("skipped benchdnn's problems of the type " + excerpt(type_names));
            continue;
        }
        add_types(types, cells);
        add_layouts(options, cells);
        if (has_options_) add_direction(options, cells);
        if (const int64_t batch = to_integer(value_or(options, "mb", "0"), "--mb", 0, INT64_MAX)) {
            cells["input"].replace(0, cells["input"].find('x'), std::to_string(batch));
        }
        if (is_one_of(value_or(options, "alg"), "avg_np pooling_avg_exclude_padding")) {
            cells["count_include_pad"] = "false";
        }
        if (!cells.contains("direction")) {  // benchdnn has post-ops in the forward pass alone
            const std::string note = add_post_ops(value_or(options, "attr-post-ops"), cells);
            if (!note.empty()) sink_.note(note);
        }
        std::string json = problem_json(cells);
        if (std::ranges::count(found, json) == 0) found.push_back(std::move(json));
    }
    return found;
}

}  // namespace profiler::readers

// MIOpenDriver's conv and pool commands, read as the driver itself reads them.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "problems/readers/formats.hpp"
#include "problems/readers/miopen_flags.hpp"

namespace profiler::readers {
namespace {

using enum MiopenFlag::Kind;

// clang-format off
constexpr auto kConvFlags = std::to_array<MiopenFlag>({
    {"batchsize", 'n', "100"},   {"in_channels", 'c', "3"},   {"out_channels", 'k', "32"},
    {"in_d", '!', "32"},         {"in_h", 'H', "32"},         {"in_w", 'W', "32"},
    {"fil_d", '@', "3"},         {"fil_h", 'y', "3"},         {"fil_w", 'x', "3"},
    {"pad_d", '$', "0"},         {"pad_h", 'p', "0"},         {"pad_w", 'q', "0"},
    {"conv_stride_d", '#', "1"}, {"conv_stride_h", 'u', "1"}, {"conv_stride_w", 'v', "1"},
    {"dilation_d", '^', "1"},    {"dilation_h", 'l', "1"},    {"dilation_w", 'j', "1"},
    {"trans_output_pad_d", '%', "0"}, {"trans_output_pad_h", 'Y', "0"},
    {"trans_output_pad_w", 'X', "0"},
    {"in_layout", 'I', "nchw"},  {"fil_layout", 'f', "nchw"}, {"out_layout", 'O', "nchw"},
    {"group_count", 'g', "1"},   {"mode", 'm', "conv"},       {"pad_mode", 'z', "default"},
    {"bias", 'b', "0"},          {"forw", 'F', "0"},          {"spatial_dim", '_', "2"},
    // These say how the driver runs the problem.
    {"time", 't', ""}, {"iter", 'i', ""}, {"verify", 'V', ""}, {"wall", 'w', ""},
    {"search", 's', ""}, {"solution", 'S', ""}, {"printconv", 'P', ""},
    {"verification_cache", 'C', ""}, {"gpualloc", 'G', ""}, {"dump_output", 'o', ""},
    {"in_data", 'd', ""}, {"weights", 'e', ""}, {"in_bias", 'a', ""}, {"dout_data", 'D', ""},
    {"pad_val", 'r', "0", kFixed}, {"tensor_vect", 'Z', "0", kFixed},
    {"vector_length", 'L', "1", kFixed}, {"in_cast_type", 'U', "-1", kFixed},
    {"out_cast_type", 'T', "-1", kFixed}, {"wei_cast_type", 'R', "-1", kFixed},
});

// -v and -u are the reverse of conv's. Before 2022, -D, -H and -W were the input's sizes.
constexpr auto kPoolFlags = std::to_array<MiopenFlag>({
    {"input", 'W', "", kTensor},   {"dinput", 'D', "", kTensor}, {"doutput", 'H', "", kTensor},
    {"output", 'O', ""},           {"mode", 'm', "max"},        {"pad_mode", 'z', "default"},
    {"spatial_dim", 'd', "2"},     {"batchsize", 'n', "100"},   {"in_channels", 'c', "3"},
    {"in_d", 'D', "32"},           {"in_h", 'H', "32"},         {"in_w", 'W', "32"},
    {"win_d", 'Z', "3"},           {"win_h", 'y', "3"},         {"win_w", 'x', "3"},
    {"pad_d", 'o', "0"},           {"pad_h", 'p', "0"},         {"pad_w", 'q', "0"},
    {"pool_stride_d", 's', "1"},   {"pool_stride_h", 'v', "1"}, {"pool_stride_w", 'u', "1"},
    {"forw", 'F', "0"},
    {"time", 't', ""}, {"iter", 'i', ""}, {"verify", 'V', ""}, {"wall", 'w', ""},
    {"index_position", 'M', ""}, {"index_type", 'I', ""}, {"print", 'P', ""},
    {"in_data", 'j', ""}, {"out_data", 'k', ""}, {"dump_root", 'l', ""},
    {"verification_cache", 'C', ""}, {"gpualloc", 'G', ""}, {"pad_val", 'r', "0", kFixed},
});
// clang-format on

// The driver applies a padding mode only to a plain, undilated convolution, and drops the odd
// element of "same".
std::vector<int64_t> conv_padding(const MiopenFlags& flags, int64_t rank) {
    std::vector<int64_t> pad = flags.sizes("pad", rank, 0);
    const std::string& mode = flags.choice("pad_mode", "default same valid");
    const std::vector<int64_t> kernel = flags.sizes("fil", rank, 1);
    const bool is_dilated =
        std::ranges::max(flags.sizes("dilation", rank, 1)) > 1 && std::ranges::max(kernel) > 1;
    if (mode == "default" || flags.text("mode") != "conv" || is_dilated) return pad;
    const std::vector<int64_t> in = flags.sizes("in", rank, 1);
    const std::vector<int64_t> stride = flags.sizes("conv_stride", rank, 1);
    for (int64_t i = 0; i < rank; ++i) {
        const int64_t last_step = (in[i] - 1) % stride[i] + 1;
        pad[i] = mode == "same" ? std::max<int64_t>(kernel[i] - last_step, 0) / 2 : 0;
    }
    return pad;
}

std::string input_sizes(const MiopenFlags& flags, int64_t rank) {
    return fmt::format("{}x{}x{}", flags.number("batchsize", 0), flags.number("in_channels", 1),
                       sizes_text(flags.sizes("in", rank, 1)));
}

Cells conv_cells(const MiopenFlags& flags) {
    const int64_t rank = flags.number("spatial_dim", 2, 3);
    const bool transposed = flags.choice("mode", "conv trans") == "trans";
    const std::string layout = flags.layout("in_layout");
    Cells cells = {{"op", transposed ? "conv_transpose" : "conv"},
                   {"input", input_sizes(flags, rank)},
                   {"out_channels", std::to_string(flags.number("out_channels", 1))},
                   {"groups", std::to_string(std::max<int64_t>(flags.number("group_count", 0), 1))},
                   {"kernel", sizes_text(flags.sizes("fil", rank, 1))},
                   {"stride", sizes_text(flags.sizes("conv_stride", rank, 1))},
                   {"dilation", sizes_text(flags.sizes("dilation", rank, 1))},
                   {"pad", sizes_text(conv_padding(flags, rank))},
                   {"bias", std::to_string(flags.number("bias", 0, 1))},
                   {"layout", layout}};
    if (transposed) {
        cells["output_padding"] = sizes_text(flags.sizes("trans_output_pad", rank, 0));
    }
    for (const auto& [role, flag] :
         {std::pair{"weights", "fil_layout"}, {"output", "out_layout"}}) {
        if (flags.layout(flag) != layout) set_operand(cells, role, "layout", flags.layout(flag));
    }
    return cells;
}

std::vector<int64_t> tensor_numbers(std::string_view text) {
    std::vector<int64_t> numbers;
    for (const std::string_view part : split(text, "x")) {
        numbers.push_back(to_integer(part, "--input", 0, INT64_MAX));
    }
    return numbers;
}

// What follows the comma of --input is a layout's name, or strides.
void add_pool_layout(const std::vector<int64_t>& dims, const std::string& text, Cells& cells) {
    if (text.starts_with('n')) {
        cells["layout"] = text;
        return;
    }
    const std::vector<int64_t> strides = tensor_numbers(text);
    if (strides.size() != dims.size()) throw BadInput("--input needs one stride for each size");
    if (is_dense(dims, strides, "channels_first")) return;
    if (is_dense(dims, strides, "channels_last")) {
        cells["layout"] = "channels_last";
        return;
    }
    set_operand_strides(cells, "input", strides);
}

Cells pool_cells(const MiopenFlags& flags) {
    const std::string input = flags.text("input").empty()
                                  ? input_sizes(flags, flags.number("spatial_dim", 2, 3))
                                  : flags.text("input");
    const std::vector<std::string_view> tensor = split(input, ",");
    const std::vector<int64_t> dims = tensor_numbers(tensor[0]);
    const int64_t rank = std::ssize(dims) - 2;
    if (rank < 2 || rank > 3 || tensor.size() > 2) {
        throw BadInput(
            fmt::format("--input ({}) must be NxCx[Dx]HxW[,STRIDES or a layout]", excerpt(input)));
    }
    const std::string& mode = flags.choice("mode", "max avg avg_in");
    Cells cells = {{"op", mode == "max" ? "max_pool" : "avg_pool"},
                   {"input", sizes_text(dims)},
                   {"kernel", sizes_text(flags.sizes("win", rank, 1))},
                   {"stride", sizes_text(flags.sizes("pool_stride", rank, 1))}};
    const std::string& pad_mode = flags.choice("pad_mode", "default same valid");
    if (pad_mode == "default") cells["pad"] = sizes_text(flags.sizes("pad", rank, 0));
    if (pad_mode == "same") cells["pad_mode"] = "same_upper";
    if (mode == "avg") cells["count_include_pad"] = "false";
    if (tensor.size() == 2) add_pool_layout(dims, std::string(tensor[1]), cells);
    return cells;
}

// Bit 0 is fwd, 1 bwd_data and 2 bwd_weight.
int64_t direction_bits(const MiopenFlags& flags, bool is_conv, const LogLine& line) {
    const int64_t all = is_conv ? 0b111 : 0b11;
    const int64_t bits = flags.number("forw", 0, all);
    if (bits != 0) return bits;
    // The driver cannot run pooling's backward alone, so the logger writes such a call as both.
    const bool is_logged = line.before.find("pooling_logging_cmd") != std::string::npos;
    return is_logged && !is_conv ? 0b10 : all;
}

}  // namespace

bool is_miopen_command(std::string_view arguments) {
    for (const std::string_view operation : {"conv", "pool", "bnorm", "activ"}) {
        if (!arguments.starts_with(operation)) continue;
        const std::vector<std::string_view> all = words(arguments);
        const std::string_view type = all[0].substr(operation.size());
        return all.size() > 2 && all[1].starts_with('-') && all[1] != "-" && all[1] != "->" &&
               (type.empty() || is_one_of(type, "fp16 bfp16 int8 fp8 bfp8"));
    }
    return false;
}

LogRecord parse_miopen_command(const LogLine& line) {
    const std::vector<std::string_view> all = command_words(line.after);
    const std::string verb = all.empty() ? "" : lower(all[0]);
    const bool is_conv = verb.starts_with("conv");
    const Cells dtypes = {{"", "f32"}, {"fp16", "f16"}, {"bfp16", "bf16"}, {"int8", "s8"}};
    if ((!is_conv && !verb.starts_with("pool")) || !dtypes.contains(verb.substr(4))) {
        return {.notes = {"skipped the MIOpenDriver command " + excerpt(verb)}};
    }
    const MiopenFlags flags({all.begin() + 1, all.end()},
                            is_conv ? std::span<const MiopenFlag>(kConvFlags) : kPoolFlags);
    if (!flags.unsupported().empty()) {
        return {.notes = {"skipped the MIOpenDriver commands that set --" + flags.unsupported()}};
    }
    Cells cells = is_conv ? conv_cells(flags) : pool_cells(flags);
    cells["dtype"] = dtypes.at(verb.substr(4));
    if (verb == "convint8") set_operand(cells, "output", "dtype", "s32");

    LogRecord record{.is_run = line.before.find("logcmdfind") == std::string::npos};
    constexpr std::array kDirections = {"fwd", "bwd_data", "bwd_weight"};
    const int64_t bits = direction_bits(flags, is_conv, line);
    for (size_t i = 0; i < kDirections.size(); ++i) {
        cells["direction"] = kDirections[i];
        if ((bits >> i & 1) != 0) record.problems.push_back(problem_json(cells));
    }
    if (cells["op"] == "conv_transpose") {
        std::string& note = record.notes.emplace_back(
            "MIOpen's own log omits the output padding of a transposed layer");
        if (cells["groups"] != "1") {
            note += ", and gives -k per group; it is read as a total, as the driver reads it";
        }
    }
    return record;
}

}  // namespace profiler::readers

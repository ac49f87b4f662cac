// MIOpenDriver's conv and pool commands, read as the driver itself reads them.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

constexpr int64_t kLargest = INT32_MAX;

struct Flag {
    const char* name;
    char letter;
    const char* fallback;
};

// clang-format off
constexpr auto kConvFlags = std::to_array<Flag>({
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
    {"verification_cache", 'C', ""}, {"gpualloc", 'G', ""},
});

// -v and -u are the reverse of conv's.
constexpr auto kPoolFlags = std::to_array<Flag>({
    {"input", 'W', "100x3x32x32"}, {"mode", 'm', "max"},        {"pad_mode", 'z', "default"},
    {"win_d", 'Z', "3"},           {"win_h", 'y', "3"},         {"win_w", 'x', "3"},
    {"pad_d", 'o', "0"},           {"pad_h", 'p', "0"},         {"pad_w", 'q', "0"},
    {"pool_stride_d", 's', "1"},   {"pool_stride_h", 'v', "1"}, {"pool_stride_w", 'u', "1"},
    {"forw", 'F', "0"},
    {"time", 't', ""}, {"iter", 'i', ""}, {"verify", 'V', ""}, {"wall", 'w', ""},
    {"index_position", 'M', ""}, {"index_type", 'I', ""},
});
// clang-format on

class Command {
public:
    Command(std::span<const std::string_view> arguments, std::span<const Flag> flags) {
        for (const Flag& flag : flags) values_[flag.name] = flag.fallback;
        for (size_t i = 0; i < arguments.size(); i += 2) {
            const std::string_view given = arguments[i];
            if (given.find_first_of("#|>&") == 0 || given.starts_with("2>")) break;  // the shell's
            const std::string folded = lower(given);
            const auto flag = std::ranges::find_if(flags, [&](const Flag& f) {
                return given == std::string{'-', f.letter} || folded == std::string("--") + f.name;
            });
            if (flag == flags.end()) {
                throw BadInput(excerpt(given) +
                               " is not a known flag of this MIOpenDriver command");
            }
            if (i + 1 == arguments.size()) throw BadInput(excerpt(given) + " needs a value");
            values_[flag->name] = lower(arguments[i + 1]);
        }
    }

    const std::string& text(const std::string& name) const { return values_.at(name); }

    int64_t number(const std::string& name, int64_t least, int64_t most = kLargest) const {
        return to_integer(text(name), "--" + name, least, most);
    }

    // The flags NAME_d, NAME_h and NAME_w, without the first in two dimensions.
    std::vector<int64_t> sizes(const std::string& name, int64_t rank, int64_t least) const {
        std::vector<int64_t> result;
        for (const char axis : std::string_view("dhw").substr(3 - rank)) {
            result.push_back(number(name + '_' + axis, least));
        }
        return result;
    }

    const std::string& choice(const std::string& name, std::string_view choices) const {
        if (std::ranges::count(words(choices, ", "), text(name)) == 1) return text(name);
        throw BadInput(
            fmt::format("--{} ({}) must be one of {}", name, excerpt(text(name)), choices));
    }

    std::string layout(const std::string& name) const {
        return choice(name, "nchw, nhwc, ncdhw, ndhwc").ends_with('c') ? "channels_last"
                                                                       : "channels_first";
    }

private:
    Cells values_;
};

// The driver applies a padding mode only to a plain, undilated convolution, and drops the odd
// element of "same".
std::vector<int64_t> conv_padding(const Command& command, int64_t rank) {
    std::vector<int64_t> pad = command.sizes("pad", rank, 0);
    const std::string& mode = command.choice("pad_mode", "default, same, valid");
    const std::vector<int64_t> kernel = command.sizes("fil", rank, 1);
    const bool is_dilated =
        std::ranges::max(command.sizes("dilation", rank, 1)) > 1 && std::ranges::max(kernel) > 1;
    if (mode == "default" || command.text("mode") != "conv" || is_dilated) return pad;
    const std::vector<int64_t> in = command.sizes("in", rank, 1);
    const std::vector<int64_t> stride = command.sizes("conv_stride", rank, 1);
    for (int64_t i = 0; i < rank; ++i) {
        const int64_t last_step = (in[i] - 1) % stride[i] + 1;
        pad[i] = mode == "same" ? std::max<int64_t>(kernel[i] - last_step, 0) / 2 : 0;
    }
    return pad;
}

Cells conv_cells(const Command& command) {
    const int64_t rank = command.number("spatial_dim", 2, 3);
    const bool transposed = command.choice("mode", "conv, trans") == "trans";
    const std::string layout = command.layout("in_layout");
    Cells cells = {
        {"op", transposed ? "conv_transpose" : "conv"},
        {"input",
         fmt::format("{}x{}x{}", command.number("batchsize", 0), command.number("in_channels", 1),
                     sizes_text(command.sizes("in", rank, 1)))},
        {"out_channels", std::to_string(command.number("out_channels", 1))},
        {"groups", std::to_string(std::max<int64_t>(command.number("group_count", 0), 1))},
        {"kernel", sizes_text(command.sizes("fil", rank, 1))},
        {"stride", sizes_text(command.sizes("conv_stride", rank, 1))},
        {"dilation", sizes_text(command.sizes("dilation", rank, 1))},
        {"pad", sizes_text(conv_padding(command, rank))},
        {"bias", std::to_string(command.number("bias", 0, 1))},
        {"layout", layout}};
    if (transposed) {
        cells["output_padding"] = sizes_text(command.sizes("trans_output_pad", rank, 0));
    }
    std::string operands;
    for (const auto& [role, flag] :
         {std::pair{"weights", "fil_layout"}, {"output", "out_layout"}}) {
        if (command.layout(flag) == layout) continue;
        operands += fmt::format(R"(,"{}":{{"layout":"{}"}})", role, command.layout(flag));
    }
    if (!operands.empty()) cells["operands"] = "{" + operands.substr(1) + "}";
    return cells;
}

std::vector<int64_t> tensor_numbers(std::string_view text) {
    std::vector<int64_t> numbers;
    for (const std::string_view part : split(text, "x")) {
        numbers.push_back(to_integer(part, "--input", 0, INT64_MAX));
    }
    return numbers;
}

// Whether the strides are those of a dense tensor, given its dimensions from the innermost.
bool is_dense(const std::vector<int64_t>& dims, const std::vector<int64_t>& strides,
              std::initializer_list<size_t> order) {
    double step = 1;
    for (const size_t i : order) {
        if (i >= dims.size()) continue;
        if (dims[i] > 1 && static_cast<double>(strides[i]) != step) return false;
        step *= static_cast<double>(dims[i]);
    }
    return true;
}

// What follows the comma of --input is a layout's name, or strides.
void add_pool_layout(const std::vector<int64_t>& dims, const std::string& text, Cells& cells) {
    if (text.starts_with('n')) {
        cells["layout"] = text;
        return;
    }
    const std::vector<int64_t> strides = tensor_numbers(text);
    if (strides.size() != dims.size()) throw BadInput("--input needs one stride for each size");
    if (is_dense(dims, strides, {4, 3, 2, 1, 0})) return;
    if (is_dense(dims, strides, {1, 4, 3, 2, 0})) {
        cells["layout"] = "channels_last";
        return;
    }
    std::string list = sizes_text(strides);
    std::ranges::replace(list, 'x', ',');
    cells["operands"] = fmt::format(R"({{"input":{{"strides":[{}]}}}})", list);
}

Cells pool_cells(const Command& command) {
    const std::vector<std::string_view> tensor = split(command.text("input"), ",");
    const std::vector<int64_t> dims = tensor_numbers(tensor[0]);
    const int64_t rank = std::ssize(dims) - 2;
    if (rank < 2 || rank > 3 || tensor.size() > 2) {
        throw BadInput(fmt::format("--input ({}) must be NxCx[Dx]HxW[,STRIDES or a layout]",
                                   excerpt(command.text("input"))));
    }
    const std::string& mode = command.choice("mode", "max, avg, avg_in");
    Cells cells = {{"op", mode == "max" ? "max_pool" : "avg_pool"},
                   {"input", sizes_text(dims)},
                   {"kernel", sizes_text(command.sizes("win", rank, 1))},
                   {"stride", sizes_text(command.sizes("pool_stride", rank, 1))}};
    const std::string& pad_mode = command.choice("pad_mode", "default, same, valid");
    if (pad_mode == "default") cells["pad"] = sizes_text(command.sizes("pad", rank, 0));
    if (pad_mode == "same") cells["pad_mode"] = "same_upper";
    if (mode == "avg") cells["count_include_pad"] = "false";
    if (tensor.size() == 2) add_pool_layout(dims, std::string(tensor[1]), cells);
    return cells;
}

}  // namespace

LogLine parse_miopen_command(std::string_view arguments) {
    const std::vector<std::string_view> all = words(arguments, " \t;\"'");
    if (all.empty()) return {};
    const std::string verb = lower(all[0]);
    const bool is_conv = verb.starts_with("conv");
    const Cells dtypes = {{"", "f32"}, {"fp16", "f16"}, {"bfp16", "bf16"}};
    if ((!is_conv && !verb.starts_with("pool")) || !dtypes.contains(verb.substr(4))) {
        return {.note = "skipped the MIOpenDriver command " + excerpt(verb)};
    }
    const auto flags = is_conv ? std::span<const Flag>(kConvFlags) : kPoolFlags;
    const Command command({all.begin() + 1, all.end()}, flags);
    Cells cells = is_conv ? conv_cells(command) : pool_cells(command);
    cells["dtype"] = dtypes.at(verb.substr(4));

    LogLine result;
    constexpr std::array kDirections = {"fwd", "bwd_data", "bwd_weight"};
    const int64_t bits = command.number("forw", 0, is_conv ? 7 : 3);
    for (int i = 0; i < (is_conv ? 3 : 2); ++i) {
        cells["direction"] = kDirections[i];
        if (bits == 0 || (bits >> i & 1) != 0) result.problems.push_back(problem_json(cells));
    }
    if (cells["op"] == "conv_transpose") {
        result.note = "MIOpen's own log omits the output padding of a transposed layer";
        if (cells["groups"] != "1") {
            result.note +=
                ", and gives -k per group; it is read as a total, as the driver reads it";
        }
    }
    return result;
}

}  // namespace profiler::readers

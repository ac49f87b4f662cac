// The convolution commands of Composable Kernel's ckProfiler, whose arguments are all positional:
//
//   OP dtype layout [index] verify init log time R G N K C, then R numbers each of kernel, input
//   size, stride, dilation, left pad and right pad, and for a weight gradient the split-K.
//
// K and C are per group.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

constexpr int64_t kLargestArgument = INT32_MAX;

struct Operation {
    std::string_view name;
    const char* direction;
    std::string_view dtypes;   // by number
    std::string_view layouts;  // by number
    size_t rank_position;      // of R, counting OP as 0
};

constexpr auto kOperations = std::to_array<Operation>({
    {"grouped_conv_fwd", "fwd", "f32 f16 bf16 s8 fp8 fp8 fp8 fp8", "GNHWC NHWGC NGCHW", 8},
    {"grouped_conv_bwd_data", "bwd_data", "f32 f16 bf16", "GNHWC NHWGC", 7},
    {"grouped_conv_bwd_weight", "bwd_weight", "f32 f16 bf16+f32 fp8 s8 bf16",
     "GNCHW GNHWC NHWGC NGCHW", 7},
    {"conv_fwd", "fwd", "f32 f16 bf16 s8", "NCHW NHWC", 7},
    {"conv_bwd_data", "bwd_data", "f32 f16 bf16 s8", "NCHW NHWC", 7},
});

constexpr std::array kSpatialKeys = {"kernel", "input", "stride", "dilation", "pad", "pad_end"};

using Arguments = std::vector<std::string_view>;

Arguments positional(std::string_view text) {
    Arguments arguments;
    const Arguments all = command_words(text);
    for (size_t i = 0; i < all.size(); ++i) {
        if (all[i] == "--instance") {
            ++i;
        } else if (all[i] != "--list-instances") {
            arguments.push_back(all[i]);
        }
    }
    return arguments;
}

const Operation* find_operation(std::string_view name) {
    const auto found = std::ranges::find(kOperations, lower(name), &Operation::name);
    return found == kOperations.end() ? nullptr : &*found;
}

std::string_view numbered(std::string_view choices, std::string_view number, const char* what) {
    const Arguments names = words(choices);
    return names[to_integer(number, what, 0, std::ssize(names) - 1)];
}

Cells shape_cells(const Operation& operation, const Arguments& arguments) {
    size_t next = operation.rank_position;
    const auto take = [&](const char* what, int64_t least, int64_t most = kLargestArgument) {
        if (next >= arguments.size()) {
            throw BadInput(fmt::format("this ckProfiler command ends before its {}", what));
        }
        return to_integer(arguments[next++], what, least, most);
    };
    const int64_t rank = take("number of spatial dimensions", 1, 3);
    const int64_t groups = take("G", 1);
    const int64_t batch = take("N", 0);
    const int64_t out_channels = groups * take("K", 1);
    const int64_t in_channels = groups * take("C", 1);
    Cells cells = {{"groups", std::to_string(groups)},
                   {"out_channels", std::to_string(out_channels)}};
    for (const char* key : kSpatialKeys) {
        std::vector<int64_t> sizes(rank);
        for (int64_t& size : sizes) size = take(key, 0);
        cells[key] = sizes_text(sizes);
    }
    cells["input"] = fmt::format("{}x{}x{}", batch, in_channels, cells["input"]);
    const bool has_split_k = std::string_view(operation.direction) == "bwd_weight";
    if (const size_t end = next + (has_split_k ? 1 : 0); end < arguments.size()) {
        throw BadInput(fmt::format("this ckProfiler command has {} after its last argument",
                                   excerpt(arguments[end])));
    }
    return cells;
}

}  // namespace

bool is_ckprofiler_command(std::string_view arguments) {
    if (!find_operation(arguments.substr(0, arguments.find_first_of(" \t")))) return false;
    const Arguments all = positional(arguments);
    return all.size() > 1 && all[1].find_first_of("0123456789\\") == 0;
}

LogRecord parse_ckprofiler_command(const LogLine& line) {
    const Arguments arguments = positional(line.after);
    const std::string_view name = arguments.empty() ? "" : arguments[0];
    const Operation* operation = find_operation(name);
    if (!operation) return {.notes = {"skipped the ckProfiler command " + excerpt(name)}};

    Cells cells = shape_cells(*operation, arguments);
    const Arguments types = split(numbered(operation->dtypes, arguments[1], "the data type"), "+");
    const std::string_view layout = numbered(operation->layouts, arguments[2], "the layout");
    if (types[0] == "fp8") return {.notes = {"skipped ckProfiler's problems of 8-bit floats"}};
    if (layout.starts_with('G') && cells["groups"] != "1") {
        return {.notes = {fmt::format(
                    "skipped ckProfiler's layout {}, whose groups lie outside the batch", layout)}};
    }
    cells["direction"] = operation->direction;
    cells["dtype"] = types[0];
    cells["layout"] = layout.ends_with('C') ? "channels_last" : "channels_first";
    if (types.size() == 2) set_operand(cells, "weights", "dtype", std::string(types[1]));
    return {.problems = {problem_json(cells)}};
}

}  // namespace profiler::readers

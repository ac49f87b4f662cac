// What PyTorch prints when cuDNN fails: "ConvolutionParams", then lines of "key = value", first for
// the convolution and then under the headings "input:", "output:" and "weight:".
#include <fmt/format.h>

#include <optional>

#include "problems/readers/formats.hpp"

namespace profiler::readers {
namespace {

constexpr size_t kMaxRank = 5;

class Dump {
public:
    // Leaves `lines` on the dump's last line.
    explicit Dump(Lines& lines) {
        for (Lines ahead = lines; ahead.next_filled() && read(lower(plain_text(ahead.text())));) {
            lines = ahead;
        }
    }

    // Keys are in lower case, and behind their heading: "groups", "input dima".
    std::optional<std::string> find(const std::string& key) const {
        const auto found = values_.find(key);
        return found == values_.end() ? std::nullopt : std::optional(found->second);
    }

    std::string text(const std::string& key) const {
        if (const auto value = find(key)) return *value;
        throw BadInput(fmt::format("this cuDNN error dump is cut short: it has no {}", key));
    }

    // The first `count` numbers of a list.
    std::vector<int64_t> numbers(const std::string& key, size_t count) const {
        const std::string list = text(key);
        std::vector<int64_t> result;
        for (const std::string_view word : words(list, " \t,[];")) {
            result.push_back(to_integer(word, key, 0, INT64_MAX));
        }
        if (result.size() < count) {
            throw BadInput(fmt::format("{} ({}) must have {} numbers", key, excerpt(list), count));
        }
        result.resize(count);
        return result;
    }

private:
    // Says whether the line belongs to the dump. It may have a logger's prefix.
    bool read(const std::string& line) {
        const auto has = [&](std::string_view part) {
            return line.find(part) != std::string::npos;
        };
        for (const std::string heading : {"input", "output", "weight"}) {
            if (!has(heading + ":")) continue;
            heading_ = has("descriptor") ? heading + " " : "";
            return true;  // without "descriptor", this is the tensor's address
        }
        for (const auto& [mark, direction] : {std::pair{"forward algorithm", "fwd"},
                                              {"backward data algorithm", "bwd_data"},
                                              {"backward filter algorithm", "bwd_weight"}}) {
            if (has(mark)) return values_.try_emplace("direction", direction).second;
        }
        const std::vector<std::string_view> sides = split(line, "=");
        if (sides.size() < 2 || values_.contains("weight dima")) return has("pointer addresses");
        const std::vector<std::string_view> left = words(sides[sides.size() - 2]);
        if (!left.empty()) values_[heading_ + std::string(left.back())] = trim(sides.back());
        return true;
    }

    Cells values_;
    std::string heading_;
};

// Old releases name no memory format, and the input's strides tell it.
void add_layouts(const Dump& dump, size_t rank, Cells& cells) {
    if (const auto format = dump.find("memory_format")) {
        cells["layout"] = format->starts_with("channelslast") ? "channels_last" : "channels_first";
    }
    for (const std::string role : {"input", "output"}) {
        const std::vector<int64_t> dims = dump.numbers(role + " dima", rank);
        const std::vector<int64_t> strides = dump.numbers(role + " stridea", rank);
        cells[role] = sizes_text(dims);
        cells.try_emplace("layout", is_dense(dims, strides, "channels_last") &&
                                            !is_dense(dims, strides, "channels_first")
                                        ? "channels_last"
                                        : "channels_first");
        if (!is_dense(dims, strides, cells["layout"])) {
            set_operand_strides(cells, role.c_str(), strides);
        }
    }
}

}  // namespace

LogRecord parse_cudnn_dump(const LogLine& line) {
    const Dump dump(line.lines);
    const size_t rank = to_integer(dump.text("input nbdims"), "nbDims", 3, kMaxRank);
    const std::vector<int64_t> weights = dump.numbers("weight dima", rank);
    const Cells dtypes = {{"cudnn_data_float", "f32"},
                          {"cudnn_data_double", "f64"},
                          {"cudnn_data_half", "f16"},
                          {"cudnn_data_bfloat16", "bf16"},
                          {"cudnn_data_int8", "s8"}};
    const std::string type = dump.text("data_type");
    if (!dtypes.contains(type)) {
        return {.notes = {"skipped cuDNN's convolutions of the type " + excerpt(type)}};
    }
    Cells cells = {{"direction", dump.find("direction").value_or("fwd")},
                   {"dtype", dtypes.at(type)},
                   {"groups", std::to_string(dump.numbers("groups", 1)[0])},
                   {"out_channels", std::to_string(weights[0])},
                   {"kernel", sizes_text({weights.begin() + 2, weights.end()})},
                   {"pad", sizes_text(dump.numbers("padding", rank - 2))},
                   {"stride", sizes_text(dump.numbers("stride", rank - 2))},
                   {"dilation", sizes_text(dump.numbers("dilation", rank - 2))}};
    add_layouts(dump, rank, cells);
    LogRecord record{.problems = {problem_json(cells)}};
    if (!dump.find("direction")) {
        record.notes = {"a cuDNN error dump names no direction, so fwd is assumed"};
    }
    return record;
}

}  // namespace profiler::readers

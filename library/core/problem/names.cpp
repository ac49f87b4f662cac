#include "core/problem/names.hpp"

#include <fmt/ranges.h>

#include <numeric>

namespace convops::core {
namespace {

constexpr size_t kExcerptBytes = 80;

constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"fp32", "f32"},
    {"float32", "f32"},
    {"float", "f32"},
    {"fp16", "f16"},
    {"float16", "f16"},
    {"half", "f16"},
    {"bfp16", "bf16"},
    {"bfloat16", "bf16"},
    {"fp64", "f64"},
    {"float64", "f64"},
    {"double", "f64"},
    {"e4m3", "f8_e4m3"},
    {"float8_e4m3fn", "f8_e4m3"},
    {"e5m2", "f8_e5m2"},
    {"float8_e5m2", "f8_e5m2"},
    {"int64", "i64"},
    {"uint8", "u8"},
    {"int8", "s8"},
    {"i8", "s8"},
    {"int32", "s32"},
    {"i32", "s32"},
    {"ncw", "channels_first"},
    {"ncl", "channels_first"},
    {"nchw", "channels_first"},
    {"ncdhw", "channels_first"},
    {"nwc", "channels_last"},
    {"nlc", "channels_last"},
    {"nhwc", "channels_last"},
    {"ndhwc", "channels_last"},
    {"channels_last_3d", "channels_last"},
    {"forward", "fwd"},
    {"dgrad", "bwd_data"},
    {"backward_data", "bwd_data"},
    {"wgrad", "bwd_weight"},
    {"bwd_weights", "bwd_weight"},
    {"backward_weight", "bwd_weight"},
    {"deconv", "conv_transpose"},
    {"swish", "silu"},
    {"edge", "replicate"},
    {"wrap", "circular"},
    {"weight", "weights"},
    {"grad_weight", "grad_weights"},
});

// Independent of the locale, unlike std::tolower.
std::string folded(std::string_view text) {
    std::string result(text.substr(0, kExcerptBytes));
    for (char& c : result) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
        if (c == '-') c = '_';
    }
    return result;
}

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j < row.size(); ++j) {
            const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

size_t find_name(std::string_view text, std::span<const char* const> names,
                 std::string_view field) {
    std::string wanted = folded(text);
    for (const auto& [alias, name] : kAliases) {
        if (wanted == alias) wanted = name;
    }
    const auto found = std::ranges::find(names, wanted);
    if (found != names.end() && !wanted.empty()) return found - names.begin();
    const auto choices = *names[0] == '\0' ? names.subspan(1) : names;
    fail(Status::kInvalid, "{} (\"{}\") must be one of {}", field, excerpt(text),
         fmt::join(choices, ", "));
}

std::string_view nearest_name(std::string_view text, std::span<const char* const> names) {
    const std::string wanted = folded(text);
    return *std::ranges::min_element(names, {}, [&](std::string_view name) {
        // "padding" means "pad", although "addend" is as few edits away.
        const bool extends = wanted.starts_with(name) || name.starts_with(wanted);
        return edit_distance(wanted, name) * (extends ? 1 : 3);
    });
}

std::string excerpt(std::string_view text) {
    if (text.size() <= kExcerptBytes) return std::string(text);
    size_t end = kExcerptBytes;
    while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // keep UTF-8 sequences whole
    return std::string(text.substr(0, end)) + "...";
}

}  // namespace convops::core

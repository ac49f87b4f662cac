// The spelling of each enumeration, in JSON, instance names and messages.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/base/error.hpp"
#include "core/problem/problem_desc.hpp"

namespace convops::core {

// Indexed by value.
template <class Enum>
inline constexpr std::array<const char*, 0> kNames{};

template <>
inline constexpr std::array kNames<Op> = {"conv",        "conv_transpose",    "max_pool",
                                          "avg_pool",    "adaptive_max_pool", "adaptive_avg_pool",
                                          "deform_conv", "max_unpool",        "lp_pool"};
static_assert(kNames<Op>.size() == kOpTraits.size());
template <>
inline constexpr std::array kNames<Direction> = {"fwd", "bwd_data", "bwd_weight"};
template <>
inline constexpr std::array kNames<DType> = {"",   "f32", "f16", "bf16",    "i64",    "u8",
                                             "s8", "s32", "f64", "f8_e4m3", "f8_e5m2"};
template <>
inline constexpr std::array kNames<Granularity> = {"", "per_tensor", "per_channel"};
template <>
inline constexpr std::array kNames<Layout> = {"", "channels_first", "channels_last"};
template <>
inline constexpr std::array kNames<PadMode> = {"explicit", "same_upper", "same_lower"};
template <>
inline constexpr std::array kNames<Padding> = {"zeros", "reflect", "replicate", "circular"};
template <>
inline constexpr std::array kNames<Activation> = {
    "none",      "relu",    "clamp", "leaky_relu",  "gelu", "gelu_tanh", "silu",
    "hardswish", "sigmoid", "tanh",  "hardsigmoid", "elu",  "mish",      "prelu"};
template <>
inline constexpr std::array kNames<Role> = {"input",
                                            "weights",
                                            "output",
                                            "bias",
                                            "addend",
                                            "indices",
                                            "packed_weights",
                                            "grad_input",
                                            "grad_weights",
                                            "grad_output",
                                            "grad_bias",
                                            "scale",
                                            "input_zero_point",
                                            "weights_zero_point",
                                            "output_scale",
                                            "output_zero_point",
                                            "addend_scale",
                                            "addend_zero_point",
                                            "slopes",
                                            "offsets",
                                            "mask",
                                            "grad_offsets",
                                            "grad_mask"};
template <>
inline constexpr std::array kNames<Kind> = {
    "conv_fwd",        "conv_bwd_data",        "conv_bwd_weight",
    "deform_conv_fwd", "deform_conv_bwd_data", "deform_conv_bwd_weight",
    "max_pool_fwd",    "max_pool_bwd",         "avg_pool_fwd",
    "avg_pool_bwd",    "max_unpool_fwd",       "max_unpool_bwd",
    "lp_pool_fwd",     "lp_pool_bwd"};

template <class Enum>
constexpr const char* name_of(Enum value) {
    return kNames<Enum>[static_cast<size_t>(value)];
}

// The position of `text` in `names`, in any letter case or by a common alias such as NHWC. If it is
// not there, the error names `field` and the choices.
size_t find_name(std::string_view text, std::span<const char* const> names, std::string_view field);

template <class Enum>
Enum parse_name(std::string_view text, std::string_view field) {
    return static_cast<Enum>(find_name(text, kNames<Enum>, field));
}

// An enumeration's value as it came through the C API.
template <class Enum>
Enum checked_enum(int64_t value, std::string_view field) {
    const int64_t count = std::ssize(kNames<Enum>);
    require(value >= 0 && value < count, "{} ({}) must be between 0 and {}", field, value,
            count - 1);
    return static_cast<Enum>(value);
}

// The name that is the fewest edits away from `text`.
std::string_view nearest_name(std::string_view text, std::span<const char* const> names);

// The start of a user's text, short enough to quote in a message.
std::string excerpt(std::string_view text);

}  // namespace convops::core

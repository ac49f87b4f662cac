// fmt's implementation, compiled once from its headers. Distributions ship it only as a shared
// library, which would become a dependency of ours, and its header-only mode doubles the build
// time. Built without inlining, this file emits all that these entry points reach.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

std::string convops_instantiate_fmt(fmt::string_view format, fmt::format_args args) {
    fmt::print(stderr, "{}", 0);
    fmt::print("{}", 0);
    return fmt::vformat(format, args);
}

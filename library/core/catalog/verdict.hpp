// The answer of an instance's check. Selection asks dozens of instances for each plan, so a
// refusal keeps its values and is formatted only when someone wants to read it.
#pragma once

#include <fmt/format.h>

#include <array>
#include <string>
#include <variant>

#include "core/base/integers.hpp"

namespace convops::core {

class Verdict {
public:
    using Value = std::variant<int64_t, const char*>;  // strings must be static

    Verdict() = default;
    Verdict(const char* format, Value first, Value second)
        : format_(format), values_{first, second} {}

    explicit operator bool() const { return format_ == nullptr; }

    std::string reason() const {
        return std::visit(
            [&](auto first, auto second) {
                return fmt::format(fmt::runtime(format_), first, second);
            },
            values_[0], values_[1]);
    }

private:
    const char* format_ = nullptr;
    std::array<Value, 2> values_;
};

inline Verdict accept() { return {}; }

inline Verdict refuse(const char* format, Verdict::Value first = {}, Verdict::Value second = {}) {
    return {format, first, second};
}

}  // namespace convops::core

// Failures travel as exceptions inside the library; the C entry points turn them into statuses.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace convops::core {

// The values are those of convops_status.
enum class Status {
    kOk,
    kInvalid,
    kUnsupported,
    kOutOfMemory,
    kNoDevice,
    kDeviceError,
    kIoError,
    kCancelled,
    kWrongResult,
    kInternalError,
};

class Failure : public std::runtime_error {
public:
    Failure(Status status, const std::string& message)
        : std::runtime_error(message), status_(status) {}

    Status status() const { return status_; }

private:
    Status status_;
};

template <class... Args>
[[noreturn]] void fail(Status status, fmt::format_string<Args...> format, Args&&... args) {
    throw Failure(status, fmt::format(format, std::forward<Args>(args)...));
}

// Throws Status::kInvalid unless the rule holds.
template <class... Args>
void require(bool rule, fmt::format_string<Args...> format, Args&&... args) {
    if (!rule) fail(Status::kInvalid, format, std::forward<Args>(args)...);
}

}  // namespace convops::core

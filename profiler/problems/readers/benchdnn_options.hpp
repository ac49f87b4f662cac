// The options of benchdnn. Each holds for the descriptors after it, until --reset.
#pragma once

#include <vector>

#include "problems/readers/reader.hpp"

namespace profiler::readers {

class BenchdnnOptions {
public:
    explicit BenchdnnOptions(const Sink& sink) : sink_(sink) {}

    // Takes "--name=a,b" as "name" and "a,b". Throws BadInput for a value that it does not know.
    void set(const std::string& name, const std::string& values);

    // The descriptor's problem under each combination of the options' values, as JSON.
    std::vector<std::string> problems(std::string_view descriptor) const;

private:
    std::string op_for(const Cells& options) const;

    const Sink& sink_;
    std::string driver_;  // "conv", "pool"; empty until one is named
    CellLists lists_;
    // A mere list of descriptors gives shapes. Among options, benchdnn's default direction holds,
    // which has a bias or indices.
    bool has_options_ = false;
};

}  // namespace profiler::readers

// The flags of one MIOpenDriver command, by their long names.
#pragma once

#include <span>
#include <vector>

#include "problems/readers/reader.hpp"

namespace profiler::readers {

struct MiopenFlag {
    enum class Kind {
        kPlain,
        kTensor,  // its letter means this flag only before a value with an x
        kFixed,   // any value but the default asks for something that the library lacks
    };

    const char* name;
    char letter;
    const char* fallback;
    Kind kind = Kind::kPlain;
};

// Each accessor throws BadInput for a value that breaks its rule.
class MiopenFlags {
public:
    MiopenFlags(std::span<const std::string_view> arguments, std::span<const MiopenFlag> known);

    const std::string& text(const std::string& name) const { return values_.at(name); }
    int64_t number(const std::string& name, int64_t least, int64_t most = INT32_MAX) const;

    // The flags NAME_d, NAME_h and NAME_w, without the first in two dimensions.
    std::vector<int64_t> sizes(const std::string& name, int64_t rank, int64_t least) const;

    const std::string& choice(const std::string& name, std::string_view choices) const;
    std::string layout(const std::string& name) const;

    // The name of a fixed flag that is not at its default, if there is one.
    const std::string& unsupported() const { return unsupported_; }

private:
    Cells values_;
    std::string unsupported_;
};

}  // namespace profiler::readers

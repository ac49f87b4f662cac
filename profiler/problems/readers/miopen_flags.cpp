#include "problems/readers/miopen_flags.hpp"

#include <algorithm>

#include "problems/readers/text.hpp"

namespace profiler::readers {

MiopenFlags::MiopenFlags(std::span<const std::string_view> arguments,
                         std::span<const MiopenFlag> known) {
    using enum MiopenFlag::Kind;
    for (const MiopenFlag& flag : known) values_[flag.name] = flag.fallback;
    for (size_t i = 0; i < arguments.size(); i += 2) {
        const std::string_view given = arguments[i];
        const std::string folded = lower(given);
        const std::string value = i + 1 < arguments.size() ? lower(arguments[i + 1]) : "";
        const auto flag = std::ranges::find_if(known, [&](const MiopenFlag& f) {
            const bool fits = f.kind != kTensor || value.find('x') != std::string::npos;
            return (fits && given == std::string{'-', f.letter}) ||
                   folded == std::string("--") + f.name;
        });
        if (flag == known.end()) {
            throw BadInput(excerpt(given) + " is not a known flag of this MIOpenDriver command");
        }
        if (value.empty()) throw BadInput(excerpt(given) + " needs a value");
        if (flag->kind == kFixed && value != flag->fallback) unsupported_ = flag->name;
        values_[flag->name] = value;
    }
}

int64_t MiopenFlags::number(const std::string& name, int64_t least, int64_t most) const {
    return to_integer(text(name), "--" + name, least, most);
}

std::vector<int64_t> MiopenFlags::sizes(const std::string& name, int64_t rank,
                                        int64_t least) const {
    std::vector<int64_t> result;
    for (const char axis : std::string_view("dhw").substr(3 - rank)) {
        result.push_back(number(name + '_' + axis, least));
    }
    return result;
}

const std::string& MiopenFlags::choice(const std::string& name, std::string_view choices) const {
    check_one_of("--" + name, text(name), choices);
    return text(name);
}

std::string MiopenFlags::layout(const std::string& name) const {
    const bool is_last = choice(name, "nchw nhwc ncdhw ndhwc").ends_with('c');
    return is_last ? "channels_last" : "channels_first";
}

}  // namespace profiler::readers

// Any bytes as a problem file, in whichever format they are taken for.
#include <utility>

#include "exercise.hpp"
#include "output/diagnostics.hpp"
#include "problems/readers/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
    const auto take = [](const profiler::readers::Entry& entry) {
        exercise([&](convops_problem** problem, convops_error* error) {
            return convops_problem_from_json(entry.json.c_str(), problem, error);
        });
    };
    // An included file holds the second half of the bytes, and includes no other.
    bool is_including = false;
    const auto include = [&](const std::string&,
                             const std::function<void(std::string_view)>& read) {
        if (std::exchange(is_including, true)) throw profiler::BadInput("no such file");
        read({bytes + size / 2, size - size / 2});
    };
    const auto reject = [](int64_t, const std::string& cause) {
        expect(!cause.empty(), "no cause");
    };
    const profiler::readers::Sink sink{.take = take,
                                       .reject = reject,
                                       .note = [](const std::string&) {},
                                       .op = [] { return "max_pool"; },
                                       .include = include};
    try {
        profiler::readers::read_problems({bytes, size}, sink);
    } catch (const profiler::BadInput& refusal) {
        expect(*refusal.what() != '\0', "no cause");
    }
    return 0;
}

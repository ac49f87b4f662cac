// Any bytes as a problem file, in whichever format they are taken for.
#include "exercise.hpp"
#include "output/diagnostics.hpp"
#include "problems/readers/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
    const auto take = [](const profiler::readers::Entry& entry) {
        exercise([&](convops_problem** problem, convops_error* error) {
            return convops_problem_from_json(entry.json.c_str(), problem, error);
        });
    };
    try {
        profiler::readers::read_problems({bytes, size}, {.take = take,
                                                         .reject =
                                                             [](int64_t, const std::string& cause) {
                                                                 expect(!cause.empty(), "no cause");
                                                             },
                                                         .note = [](const std::string&) {},
                                                         .op = [] { return "max_pool"; }});
    } catch (const profiler::BadInput& refusal) {
        expect(*refusal.what() != '\0', "no cause");
    }
    return 0;
}

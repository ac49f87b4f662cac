// Any bytes as a tuning db: the context opens, and its plans work.
#include <string>

#include "exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
    convops_context* context = open_context(std::string(bytes, size).c_str());
    convops_problem* problem = nullptr;
    convops_plan* plan = nullptr;
    convops_error error;
    const char* layer = R"({"op":"conv","input":[1,16,8,8],"out_channels":16,"kernel":3})";
    expect(convops_problem_from_json(layer, &problem, &error) == CONVOPS_OK &&
               convops_plan_create(context, problem, nullptr, &plan, &error) == CONVOPS_OK &&
               convops_db_list(
                   context, [](void*, const char*) {}, nullptr, &error) == CONVOPS_OK &&
               convops_db_prune(context, nullptr, &error) == CONVOPS_OK,
           error.message);
    convops_plan_destroy(plan);
    convops_problem_destroy(problem);
    convops_context_destroy(context);
    return 0;
}

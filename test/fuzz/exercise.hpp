// What must hold for whatever a fuzzer makes.
#pragma once

#include <convops/convops.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

inline void expect(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "%s\n", what);
    std::abort();
}

inline convops_context* open_context(const char* db_text) {
    const convops_context_desc desc{.struct_size = sizeof desc, .db_text = db_text};
    convops_context* context = nullptr;
    convops_error error;
    expect(convops_context_create(&desc, &context, &error) == CONVOPS_OK, error.message);
    return context;
}

// A problem is refused with a message, or else it has a plan and survives a trip through JSON.
template <class Create>
void exercise(Create create) {
    static const convops_context* const context = open_context("");
    convops_problem* problem = nullptr;
    convops_error error{};
    if (const convops_status status = create(&problem, &error); status != CONVOPS_OK) {
        expect(status == CONVOPS_INVALID || status == CONVOPS_UNSUPPORTED, error.message);
        expect(error.message[0] != '\0' && !problem, "a refusal gives a message and no handle");
        return;
    }
    convops_plan* plan = nullptr;
    convops_problem* copy = nullptr;
    const char* text = nullptr;
    const char* copy_text = nullptr;
    expect(convops_plan_create(context, problem, nullptr, &plan, &error) == CONVOPS_OK &&
               convops_problem_to_json(problem, &text, &error) == CONVOPS_OK &&
               convops_problem_from_json(text, &copy, &error) == CONVOPS_OK &&
               convops_problem_to_json(copy, &copy_text, &error) == CONVOPS_OK,
           error.message);
    expect(std::strcmp(text, copy_text) == 0, text);
    convops_plan_destroy(plan);
    convops_problem_destroy(copy);
    convops_problem_destroy(problem);
}

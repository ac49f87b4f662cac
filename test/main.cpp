#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <cstdlib>

int main(int argc, char** argv) {
    // No test may read or write the user's own db.
    setenv("CONVOPS_DB", "/nonexistent/convops/tuning.jsonl", 1);
    unsetenv("CONVOPS_LOG");
    // The tests need a winner to be stored, however busy the machine is.
    setenv("CONVOPS_TRUST_TIMINGS", "1", 1);
    setenv("CONVOPS_PASSES", "check", 0);
    return Catch::Session().run(argc, argv);
}

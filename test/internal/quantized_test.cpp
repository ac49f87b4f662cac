// Every quantized instance that this machine can run, against the reference and each other.
#include "testing.hpp"
#include "walk.hpp"

namespace convops::test {

TEST_CASE("the edge cases pass on every quantized instance", "[quantized]") {
    Walk(cpu_context()).check_quantized_file("test/cases/edge_cases.jsonl");
}

TEST_CASE("random problems pass on every quantized instance", "[quantized]") {
    Walk(cpu_context()).check_random_quantized(0, 1500);
}

}  // namespace convops::test

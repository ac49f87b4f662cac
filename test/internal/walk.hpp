// Runs every instance that accepts a problem against the reference.
#pragma once

#include <set>

#include "problems.hpp"

namespace convops::test {

// A context on the given device and catalog, with no db.
Context make_context(const Catalog& catalog, std::shared_ptr<const Device> device);

// The built catalog on this machine's processor.
const Context& cpu_context();

enum class Instances { kAll, kUnreached, kOfNewFamilies };

class Walk {
public:
    explicit Walk(const Context& context) : context_(context) {}

    // The thread count and the packing vary from one case to the next.
    void check(const Case& test_case, Instances wanted = Instances::kAll);

    // Draws one dtype and layout for each line and direction, and checks an instance of each family
    // that has not yet been checked in those. The smallest problems come first.
    void check_sample(const std::string& path);

    // Each problem of a file in every direction, dtype and layout, with and without its optional
    // operand.
    void check_file(const std::string& path, Instances wanted = Instances::kAll,
                    DTypes dtypes = kMixableFloats);

    void check_random(uint64_t first_seed, int64_t count, Case (*draw)(uint64_t) = random_case);

    // Each problem of a file in u8 and s8, in each layout.
    void check_quantized_file(const std::string& path);

    void check_random_quantized(uint64_t first_seed, int64_t count);

    // The instances of these dtypes that the device can run, but that no case has reached.
    std::vector<std::string> unreached(DTypes dtypes = kMixableFloats) const;

private:
    std::vector<Candidate> of_new_families(std::vector<Candidate> candidates);

    const Context& context_;
    std::set<std::string> sampled_families_;
    std::set<const Instance*> reached_;
    int64_t cases_ = 0;
};

// Checks each instance on operands and a workspace that end, or begin, at the edge of mapped
// memory.
void run_fenced(const Context& context, const Json& json, bool at_end);

// CONVOPS_TEST_PERCENT scales how many random cases a test draws.
int64_t scaled(int64_t count);

}  // namespace convops::test

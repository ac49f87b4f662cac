// One line of a tuning db; docs/tuning.md describes the format. The line holds the problem as its
// author wrote it and the keys are derived on reading, so no stored file depends on how this
// release canonicalises.
#pragma once

#include <memory>

#include "core/catalog/options.hpp"
#include "core/problem/problem_desc.hpp"
#include "core/runtime/device.hpp"

namespace convops::core {

struct Record {
    std::string line;
    std::string model;
    std::string isa;
    Problem problem;
    Options options;
    std::string instance;
    double ms = 0;
};

using RecordPtr = std::shared_ptr<const Record>;

// Null for a line that this release does not understand.
RecordPtr parse_record(std::string_view line);

// Whether the line is whole, even if it comes from a later release.
bool is_record_of_any_release(std::string_view line);

// Whether the line starts as a record does, however it goes on.
bool starts_like_record(std::string_view line);

RecordPtr make_record(const DeviceInfo& device, const ResolvedProblem& resolved,
                      const Options& options, const std::string& instance, double seconds);

// Equal for one layer on one device, whatever its epilogue, batch, image size, threads and packing.
std::string layer_key(std::string_view model, std::string_view isa, const Problem& problem,
                      const Options& options);

// Within a layer: equal only for the same problem and options.
std::string variant_key(const Problem& problem, const Options& options);

// How unlike two variants of a layer are.
double distance(const Record& record, const Problem& problem, const Options& options);

}  // namespace convops::core

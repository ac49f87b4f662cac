// Problems as JSON objects; docs/problems.md lists the keys.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "core/problem/problem_desc.hpp"

namespace convops::core {

using Json = nlohmann::ordered_json;

// Parses one value. Repeated keys are invalid, as are sizes and nesting past the stated limits.
Json parse_json(std::string_view text);

// Invalid, under the name `key`, unless the value is a whole number that fits.
int64_t to_integer(const Json& value, std::string_view key);

ResolvedProblem resolve_json(const Json& object);

// With every key that applies to the operation, and the computed `output`.
Json to_json(const ResolvedProblem& resolved);

}  // namespace convops::core

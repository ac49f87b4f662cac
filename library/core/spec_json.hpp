// Problems as JSON objects; docs/problems.md lists the keys.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "core/spec.hpp"

namespace convops::core {

using Json = nlohmann::ordered_json;

// Parses one value. Repeated keys and absurd nesting are invalid.
Json parse_json(std::string_view text);

Description description_from_json(const Json& object);

// With every key that applies to the operation, and the computed `output`.
Json to_json(const Description& description);

}  // namespace convops::core

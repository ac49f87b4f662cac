// Reading JSON within limits, with errors that name the key and quote the value.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "core/problem/names.hpp"

namespace convops::core {

using Json = nlohmann::ordered_json;

// The defaults are those of one problem.
struct JsonLimits {
    size_t bytes = 64 << 10;
    size_t keys = 256;  // of one object
    size_t nesting = 16;
};

// Parses one value. Repeated keys are invalid, as are sizes and nesting past the stated limits.
Json parse_json(std::string_view text, JsonLimits limits = {});

// The start of a value's text.
std::string quoted(const Json& value);

// Like `require`, but the value is printed only if it breaks the rule.
void expect(bool holds, std::string_view key, const Json& value, std::string_view rule);

// Invalid, under the name `key`, unless the value is a whole number that fits.
int64_t to_integer(const Json& value, std::string_view key);

// The same for an f64, an f32, and a string.
double to_f64(const Json& value, std::string_view key);
float to_real(const Json& value, std::string_view key);
const std::string& to_text(const Json& value, std::string_view key);

// JSON has no infinity or NaN, so they are the strings "inf", "-inf" and "nan". Empty for any text
// but those, in any case, and "infinity".
std::optional<float> non_finite_number(std::string_view text);

// One of those strings, or the number that prints as the float does: 0.1, not 0.10000000149.
Json real_json(float value);
Json real_json(double value);

// The members of one object, by type. A null value counts as absent.
class Fields {
public:
    Fields(const Json& object, std::string_view what, std::span<const char* const> keys);

    const Json* find(const char* key) const;
    const Json& demand(const char* key) const;

    int64_t integer(const char* key, int64_t fallback) const;
    // Zero, which stands for the default in a ProblemDesc, when the key is absent.
    int64_t nonzero(const char* key) const;
    bool flag(const char* key, bool fallback = false) const;
    float real(const char* key, float fallback) const;

    // The position of the value in `names`; 0 when the key is absent.
    size_t choice(const char* key, std::span<const char* const> names) const;

    template <class Enum>
    Enum choice(const char* key) const {
        return static_cast<Enum>(choice(key, kNames<Enum>));
    }

    std::vector<int64_t> list(const char* key, bool may_be_empty = false) const;

    // One number for all spatial dimensions, or one for each. Zeros when the key is absent.
    Sizes sizes(const char* key, int64_t rank) const;
    Sizes positive_sizes(const char* key, int64_t rank) const;
    std::array<float, 3> reals(const char* key, int64_t rank) const;

private:
    const Json& object_;
};

}  // namespace convops::core

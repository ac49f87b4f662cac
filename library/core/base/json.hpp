// The JSON library. Include it through this header alone, and build objects key by key: a list of
// pairs in braces leaks if memory runs out.
#pragma once

#include <nlohmann/json.hpp>

// The library's own destructor allocates a stack, to cope with any nesting, and so ends the process
// when memory has run out. parse_json bounds the nesting, which makes plain recursion safe.
template <>
inline void nlohmann::ordered_json::json_value::destroy(value_t kind) {
    if (kind == value_t::object) delete object;
    if (kind == value_t::array) delete array;
    if (kind == value_t::string) delete string;
    if (kind == value_t::binary) delete binary;
}

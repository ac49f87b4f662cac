// Catch2, in version 2 or 3.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string>

// Checks that `text` holds `part`, and shows both if not.
#define CHECK_HOLDS(text, part)                            \
    do {                                                   \
        const std::string& whole_text = text;              \
        INFO(whole_text);                                  \
        CHECK(whole_text.find(part) != std::string::npos); \
    } while (false)

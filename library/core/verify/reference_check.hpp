// What the reference says that a run must write, and its comparison with what was written.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/catalog/instance.hpp"
#include "core/verify/reference.hpp"
#include "core/verify/test_data.hpp"

namespace convops::core {

// Empty when all is well.
using Fault = std::optional<std::string>;

// A position on an axis, from random bits. Borders and the edges of tiles are the most likely.
int64_t sample_position(int64_t size, uint64_t bits);

class ReferenceCheck {
public:
    // Evaluates the whole result if that takes at most `budget` multiply-adds, else a sample of
    // borders, tile edges and random points.
    ReferenceCheck(const Problem& problem, const Buffers& host, Fill fill, double budget);

    Fault compare(const Buffers& host, const Accuracy& accuracy) const;

private:
    struct Point {
        Coord at;
        ReferenceValue expected;
    };

    // An operand that is written beside the result.
    struct OtherResult {
        const char* name;
        SlotIndex slot;
        std::vector<Point> points;
    };

    double sum_error(const ReferenceValue& expected, const Accuracy& accuracy) const;
    double tolerance(const ReferenceValue& expected, const Accuracy& accuracy) const;
    Fault compare_integer(const Buffers& host, const Point& point, double allowed) const;

    const Problem& problem_;
    Fill fill_;
    double unit_roundoff_;
    double mean_magnitude_ = 0;
    double mean_norms_ = 0;
    std::vector<Point> results_;
    std::vector<OtherResult> others_;
};

}  // namespace convops::core

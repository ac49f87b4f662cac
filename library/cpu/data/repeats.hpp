// Reads an x whose padding repeats its elements, and which simplified() has made larger for that.
#pragma once

#include "core/problem/problem.hpp"
#include "cpu/data/view.hpp"

namespace convops::cpu {

struct Repeats {
    static Repeats of(const Problem& problem, const Tensor& tensor) {
        return &tensor == &problem.x ? Repeats{problem.padding, problem.stored} : Repeats{};
    }

    bool present() const { return padding != Padding::kZeros; }

    // Calls visit(view, part) for parts of `box`, each with a view of the stored operand in which
    // the part has its own coordinates.
    template <class Visit>
    void for_each_part(const View& operand, const Box& box, Visit visit, int a = 0) const {
        if (!present() || a == 3) return visit(operand, box);
        const auto dim = static_cast<Dim>(kD + a);
        const int64_t shift = stored[a].begin;
        const Range wanted{box[dim].begin - shift, box[dim].end - shift};
        for (const auto& [positions, first, step] :
             padded_runs(padding, stored[a].size(), wanted)) {
            if (positions.empty()) continue;
            const Range part{positions.begin + shift, positions.end + shift};
            for_each_part(operand.member(dim, first - part.begin * step, step), box.with(dim, part),
                          visit, a + 1);
        }
    }

    Padding padding = Padding::kZeros;
    std::array<Range, 3> stored{};
};

}  // namespace convops::cpu

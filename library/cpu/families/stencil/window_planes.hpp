// The source of a box of results, staged as padded planes in which a tap is a fixed offset. Under a
// stride, a channel has a plane for each residue, so that neighbouring results read neighbours.
#pragma once

#include "cpu/data/conv_geometry.hpp"
#include "cpu/data/repeats.hpp"
#include "cpu/kernels/args/conv.hpp"
#include "cpu/model/cost.hpp"
#include "cpu/schedule/scratch.hpp"

namespace convops::cpu {

using AxisPhases = std::array<AxisPhase, 3>;

class WindowPlanes {
public:
    // Groups with a few channels on one side, whose windows and strides are not huge.
    static Verdict check(const Problem& problem);

    WindowPlanes(const Problem& problem, const Isa& isa);

    // Whether the source is such planes already: one row of reals, under windows of one tap. They
    // are then read where they lie, but for a last vector that would pass their end.
    bool lies_in_planes() const;

    // Visits `results` of a row in one part, or in two if only their ragged end must be staged.
    template <class Visit>
    void for_each_part(Range results, Visit visit) const {
        int64_t middle = results.end;
        if (lies_in_planes() && !reads_in_place(results)) middle -= results.size() % isa_.lanes;
        for (const Range part : {Range{results.begin, middle}, {middle, results.end}}) {
            if (!part.empty()) visit(part);
        }
    }

    // The sizes of the planes of a box of results. Its channels count groups.
    Coord plane_sizes(Coord results) const;
    int64_t staged_reals(const Coord& results) const;
    double cycles(const Coord& results) const;
    void reserve(Scratch& scratch, const Coord& largest);

    struct Staged {
        View planes;  // its channels are groups, and its coordinates count from the box's corner
        std::span<const Segment> terms;
    };

    // Stages what the phases read, for some images and groups. A term's b_offset is
    // (its source channel * the taps + its tap) * weight_step.
    Staged fetch(const void* source, Range images, Range groups, const AxisPhases& phases,
                 int64_t weight_step, std::byte* scratch) const;

private:
    int64_t residues() const { return strides_[0] * strides_[1] * strides_[2]; }
    bool reads_in_place(Range results) const;
    int64_t list_terms(const AxisPhases& phases, const Coord& strides, int64_t plane_reals,
                       int64_t weight_step, Segment* terms) const;

    const Problem& problem_;
    const Isa& isa_;
    ConvGeometry geometry_;
    std::array<int64_t, 3> strides_{1, 1, 1};  // of the source, from result to result
    Scratch::Reals planes_;
    Scratch::Array<Segment> terms_;
};

}  // namespace convops::cpu

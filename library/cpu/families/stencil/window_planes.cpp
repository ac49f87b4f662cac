#include "cpu/families/stencil/window_planes.hpp"

#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict WindowPlanes::check(const Problem& problem) {
    constexpr int64_t kMaxOutputs = 4;
    constexpr int64_t kMaxStride = 4;
    constexpr double kMaxWindowElements = 1 << 20;
    const int64_t outputs = problem.result().channels() / problem.groups;
    if ((problem.reads_weights() ? outputs : problem.y_channels_per_group()) > kMaxOutputs) {
        return refuse("needs at most {} outputs per group", kMaxOutputs);
    }
    double window_elements = real(problem.source().channels() / problem.groups);
    for (const Axis& axis : problem.axes) {
        if (axis.stride > (problem.padding == Padding::kZeros ? kMaxStride : 1)) {
            return refuse("needs strides of at most {}, and none where padding repeats",
                          kMaxStride);
        }
        window_elements *= real(axis.extent() + axis.stride);
    }
    if (window_elements > kMaxWindowElements) {
        return refuse("needs windows that span at most 2^20 elements");
    }
    return check_tileable(problem);
}

WindowPlanes::WindowPlanes(const Problem& problem, const Isa& isa)
    : problem_(problem), isa_(isa), geometry_(problem) {
    for (int a = 0; a < 3 && !geometry_.backward; ++a) strides_[a] = problem.axes[a].stride;
}

bool WindowPlanes::lies_in_planes() const {
    const Tensor& source = geometry_.source;
    const Axis& row = problem_.axes[2];
    return source.dtype == isa_.real_dtype() && source.strides[kW] == 1 &&
           problem_.padding == Padding::kZeros && problem_.axes[0] == Axis{} &&
           problem_.axes[1] == Axis{} && row == Axis{.in = row.in, .out = row.in};
}

bool WindowPlanes::reads_in_place(Range results) const {
    return lies_in_planes() &&
           results.begin + round_up(results.size(), isa_.lanes) <= geometry_.source.dims[kW];
}

Coord WindowPlanes::plane_sizes(Coord results) const {
    for (int a = 0; a < 3; ++a) {
        const Axis& axis = problem_.axes[a];
        results[kD + a] = ceil_div(results[kD + a], geometry_.axes[a].phase_count()) +
                          (axis.extent() - 1) / axis.stride;
    }
    return results;
}

int64_t WindowPlanes::staged_reals(const Coord& results) const {
    return pixel_count(plane_sizes(results)) * results[kC] * geometry_.source_per_group *
           residues();
}

double WindowPlanes::cycles(const Coord& results) const {
    if (lies_in_planes()) return 0;
    const Tensor& source = geometry_.source;
    double element_cycles = staging_cycles(isa_, source, kW) + kCopyVectorCycles / real(isa_.lanes);
    if (strides_[2] > 1 && source.strides[kC] != 1) element_cycles = kGatherElementCycles;
    if (!is_contiguous(source, kW)) {
        element_cycles *= narrowness(isa_, source, results[kC] * geometry_.source_per_group);
    }
    return real(staged_reals(results)) *
               (element_cycles + kRowStartCycles / real(plane_sizes(results)[kW])) +
           real(residues()) * kPassSetupCycles;
}

void WindowPlanes::reserve(Scratch& scratch, const Coord& largest) {
    planes_ = scratch.reserve_reals(isa_, staged_reals(largest) + kMaxLanes);
    terms_ = scratch.reserve<Segment>(geometry_.source_per_group * problem_.taps());
}

int64_t WindowPlanes::list_terms(const AxisPhases& phases, const Coord& strides,
                                 int64_t plane_reals, int64_t weight_step, Segment* terms) const {
    const auto& [d, h, w] = phases;
    int64_t count = 0;
    for_each_row(Box::whole({1, 1, d.taps, h.taps, 1}), [&](Coord tap) {
        for (; tap[kW] < w.taps; ++tap[kW]) {
            int64_t plane = 0;
            int64_t weight = 0;
            int64_t shift = 0;
            for (int a = 0; a < 3; ++a) {
                const int64_t reach = tap[kD + a] * phases[a].tap_step;
                plane = plane * strides_[a] + (strides_[a] == 1 ? 0 : reach % strides_[a]);
                shift += (strides_[a] == 1 ? reach : reach / strides_[a]) * strides[kD + a];
                weight = weight * problem_.axes[a].kernel + phases[a].weight_first +
                         tap[kD + a] * phases[a].weight_step;
            }
            terms[count++] = {plane * plane_reals + shift, weight * weight_step, 1};
        }
    });
    // Each further channel has the terms of the one before it.
    const Segment step{residues() * plane_reals, problem_.taps() * weight_step};
    const int64_t total = count * geometry_.source_per_group;
    for (int64_t i = count; i < total; ++i) {
        terms[i] = {terms[i - count].a_offset + step.a_offset,
                    terms[i - count].b_offset + step.b_offset, 1};
    }
    return total;
}

WindowPlanes::Staged WindowPlanes::fetch(const void* source, Range images, Range groups,
                                         const AxisPhases& phases, int64_t weight_step,
                                         std::byte* scratch) const {
    const int64_t inputs = geometry_.source_per_group;
    Segment* terms = terms_.in(scratch);
    if (reads_in_place({phases[2].source_first, phases[2].source_first + phases[2].count})) {
        const View operand = View::of(geometry_.source, source);
        const auto count =
            static_cast<size_t>(list_terms(phases, {}, operand.strides[kC], weight_step, terms));
        void* first =
            operand.address({images.begin, groups.begin * inputs, 0, 0, phases[2].source_first});
        return {
            {first, operand.dtype, {operand.strides[kN], inputs * operand.strides[kC], 0, 0, 1}},
            {terms, count}};
    }
    Coord sizes{images.size(), groups.size() * inputs * residues()};
    for (int a = 0; a < 3; ++a) {
        sizes[kD + a] = phases[a].count +
                        std::max<int64_t>(phases[a].taps - 1, 0) * phases[a].tap_step / strides_[a];
    }
    const int64_t plane_reals = sizes[kD] * sizes[kH] * sizes[kW];
    Coord strides{sizes[kC] * plane_reals, residues() * plane_reals, sizes[kH] * sizes[kW],
                  sizes[kW], 1};
    const RealArray planes = planes_.in(scratch);
    for (int64_t residue = 0; residue < residues(); ++residue) {
        View operand = View::of(geometry_.source, source);
        Box box{{{images, {groups.begin * inputs, groups.end * inputs}}}};
        Box inside = box;
        bool is_read = true;
        for (int64_t a = 2, rest = residue; a >= 0; rest /= strides_[a--]) {
            const auto dim = static_cast<Dim>(kD + a);
            const int64_t first = phases[a].source_first + rest % strides_[a];
            const int64_t begin = floor_div(first, strides_[a]);
            const int64_t member = first - begin * strides_[a];
            operand = operand.member(dim, member, strides_[a]);
            box[dim] = {begin, begin + sizes[dim]};
            inside[dim] =
                landing_in({0, geometry_.source.dims[dim]}, member, strides_[a], box[dim]);
            is_read = is_read && rest % strides_[a] < problem_.axes[a].extent();
        }
        if (!is_read) continue;
        const View local = View::local(planes + residue * plane_reals, box, strides);
        fill_around(isa_, 0, local, box, inside);
        Repeats::of(problem_, geometry_.source)
            .for_each_part(operand, inside, [&](const View& from, const Box& part) {
                stage(isa_, from, local, part);
            });
    }
    const auto count =
        static_cast<size_t>(list_terms(phases, strides, plane_reals, weight_step, terms));
    strides[kC] *= inputs;
    return {{planes.data(), planes.dtype(), strides}, {terms, count}};
}

}  // namespace convops::cpu

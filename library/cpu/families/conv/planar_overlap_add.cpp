#include "cpu/families/conv/planar_overlap_add.hpp"

#include "cpu/data/staging.hpp"
#include "cpu/families/checks.hpp"

namespace convops::cpu {

Verdict PlanarOverlapAdd::check(const Request& request, const Config&) {
    constexpr int64_t kMostProductPlanes = 256;
    const Problem& problem = request.problem;
    if (problem.groups != 1 || problem.x.channels() >= kFewChannels) {
        return refuse("needs one group of fewer than {} outputs", kFewChannels);
    }
    if (problem.taps() == 1 || problem.taps() > kMostProductPlanes / problem.x.channels()) {
        return refuse("needs several taps, and at most {} over all outputs", kMostProductPlanes);
    }
    if (pixel_stride(problem.y) != 1) return refuse("needs dense planes in the input");
    return PlanarProduct::check(request);
}

PlanarOverlapAdd::PlanarOverlapAdd(const Request& request, const Config& config)
    : problem_(request.problem),
      isa_(*config.kernel.isa),
      cpu_(request.hardware.cpu),
      geometry_(problem_),
      packs_on_each_run_(!request.options.packed_weights),
      product_(config, rows(), problem_.y.channels(), problem_.y, cpu_),
      output_(isa_, problem_, kW, Visits::kPlain),
      partition_(work(), request) {
    const Coord source = largest_source();
    Scratch scratch;
    product_.reserve(scratch, rows(), pixel_count(source));
    products_ = scratch.reserve<float>(rows() * spread_step(pixel_count(source)));
    output_.reserve(scratch, partition_.largest());
    scheduler_ = TaskScheduler(partition_, scratch);
}

Verdict PlanarOverlapAdd::check_blocking() const {
    return check_staged_bytes(real(rows() * pixel_count(largest_source()) * size_of(DType::kF32)));
}

// The pixels of a box of the source that follow each other with no gaps.
int64_t PlanarOverlapAdd::line_pixels(const Coord& sizes) const {
    int64_t pixels = 1;
    for (const Dim dim : {kW, kH, kD}) {
        pixels *= sizes[dim];
        if (sizes[dim] < problem_.y.dims[dim]) break;
    }
    return pixels;
}

// A box's products stay in L2, unless those at its borders, which are made twice, would be many.
Work PlanarOverlapAdd::work() const {
    constexpr int64_t kOwnForEachShared = 3;
    const Coord& dims = problem_.x.dims;
    const int64_t fitting = cpu_.l2_bytes / 3 / size_of(DType::kF32) / rows();
    int64_t least = 1;
    for (int64_t a = 2, inner = 1; a >= 0; inner *= dims[kD + a], --a) {
        const Axis& axis = problem_.axes[a];
        least = std::max(least, inner * std::min(kOwnForEachShared * (axis.extent() - 1), axis.in));
    }
    return {
        .pixels = {.dims = dims,
                   .most = std::max(
                       fitting * ceil_div(problem_.x.plane_size(), problem_.y.plane_size()), least),
                   .least = ceil_div(least, kOwnForEachShared),
                   .reread_bytes = bytes_of(problem_.w)},
        .channels = {.extent = dims[kC], .grain = dims[kC]},
        .cycles = peak_cycles(problem_, isa_, cpu_) + streaming_cycles(bytes_of(problem_.y), cpu_)};
}

Requirements PlanarOverlapAdd::requirements() const {
    constexpr double kAddRowCycles = 12;
    const Coord source = largest_source();
    const int64_t line = line_pixels(source);
    const double pixels = real(partition_.boxes() * pixel_count(source));
    const int64_t packed_bytes = rows() * packed_pitch() * size_of(DType::kF32);
    Cycles cycles = product_.cycles(pixels / real(line), rows(), line);
    cycles.setup +=
        pixels * real(rows()) * (kGatherElementCycles + kAddRowCycles / real(source[kW]));
    cycles.staging += output_.cycles();
    cycles.packing =
        packs_on_each_run_ ? real(problem_.w.size()) * kPackVectorCycles / real(isa_.lanes) : 0;
    cycles.memory = streaming_cycles(bytes_of(problem_.y) + bytes_of(problem_.x), cpu_) +
                    weight_wait_cycles(real(packed_bytes), 1, cycles.arithmetic, cpu_);
    Requirements requirements = partition_.estimate(cycles);
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    requirements.packed_bytes = packed_bytes;
    requirements.packed_format = packed_format_id(problem_, "planar_overlap_add");
    return requirements;
}

void PlanarOverlapAdd::pack(const void* weights, void* packed, const Queue&) const {
    const int64_t pitch = packed_pitch();
    const Coord strides{1, problem_.taps() * pitch, geometry_.tap_index(1, 0, 0) * pitch,
                        geometry_.tap_index(0, 1, 0) * pitch, pitch};
    stage(isa_, View::of(problem_.w, weights), {packed, DType::kF32, strides},
          Box::whole(problem_.w.dims));
}

void PlanarOverlapAdd::add_taps(const View& products, const Box& held, const View& sums,
                                const Box& box) const {
    const Coord& kernel = problem_.w.dims;
    int64_t plane = 0;
    for_each_row(Box::whole({kernel[kC], 1, kernel[kD], kernel[kH], 1}), [&](Coord tap) {
        for (; tap[kW] < kernel[kW]; ++tap[kW], ++plane) {
            Box pixels = held.with(kC, {0, 1});
            View landed = sums.member(kC, tap[kN], 1);
            for (const Dim dim : {kD, kH, kW}) {
                const Axis& axis = problem_.axes[dim - kD];
                const int64_t shift = tap[dim] * axis.dilation - axis.pad;
                pixels[dim] = landing_in(box[dim], shift, axis.stride, held[dim]);
                landed = landed.member(dim, shift, axis.stride);
            }
            const int64_t count = pixels[kW].size();
            const int64_t step = landed.strides[kW];
            for_each_row(pixels, [&](const Coord& at) {
                const float* from = products.floats(at) + plane * products.strides[kC];
                float* to = landed.floats(at);
                _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) to[i * step] += from[i];
            });
        }
    });
}

void PlanarOverlapAdd::compute(const Box& box, const Buffers& buffers, std::byte* scratch) const {
    const OutputViews views(problem_, buffers);
    const OutputBox output = output_.open(views, box, scratch);
    fill(isa_, 0, output.sums(), box);
    const Box held = geometry_.source_of(box, {0, 1});
    const Coord sizes = held.sizes();
    if (pixel_count(sizes) == 0) return output.finish();

    Coord strides = dense_strides(sizes, Layout::kChannelsFirst);
    strides[kC] = spread_step(pixel_count(sizes));
    const View products = View::local(products_.in(scratch), held, strides);
    const View source = View::of(problem_.y, buffers.y);
    const Block weights{const_cast<float*>(static_cast<const float*>(buffers.w)), packed_pitch(),
                        rows(), problem_.y.channels()};
    const int64_t line = line_pixels(sizes);
    for_each_row(held, [&](const Coord& at) {
        if (products.offset(at) % line != 0) return;
        product_.multiply(weights, {source.address(at), source.dtype, source.strides[kC], 1}, line,
                          strides[kC], scratch,
                          [&](int64_t row, int64_t pixel, bool is_first, bool) {
                              return TileStore{.c = products.floats(at) + row * strides[kC] + pixel,
                                               .dtype = DType::kF32,
                                               .accumulate = !is_first};
                          });
    });
    add_taps(products, held, output.sums(), box);
    output.finish();
}

void PlanarOverlapAdd::run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const {
    scheduler_.run(queue.pool, workspace, [&](std::byte* scratch) {
        return [&, scratch](int64_t task) { compute(partition_.task(task).box, buffers, scratch); };
    });
}

}  // namespace convops::cpu

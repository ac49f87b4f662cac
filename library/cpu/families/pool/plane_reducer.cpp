#include "cpu/families/pool/plane_reducer.hpp"

#include <numeric>

#include "core/base/compensated_sum.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kMostJoinedFloats = 256;

double identity_of(Reduction reduction) { return reduction == Reduction::kSum ? 0 : -INFINITY; }

// NaN wins a maximum.
template <class T>
void merge_into(double* totals, const T* parts, int64_t count, Reduction reduction) {
    for (int64_t c = 0; reduction == Reduction::kSum && c < count; ++c) totals[c] += parts[c];
    for (int64_t c = 0; reduction == Reduction::kMax && c < count; ++c) {
        if (parts[c] > totals[c] || std::isnan(parts[c])) totals[c] = parts[c];
    }
}

void merge_into(double* totals, RealArray parts, int64_t count, Reduction reduction) {
    parts.with_type([&](auto* reals) { merge_into(totals, reals, count, reduction); });
}

void start_totals(RealArray totals, int64_t count, Reduction reduction) {
    totals.with_type([&](auto* reals) { std::fill_n(reals, count, identity_of(reduction)); });
}

// The kernels walk a chunk's pixels at one step, which for planes must be one.
bool has_regular_pixels(const Tensor& tensor) {
    const std::optional<int64_t> step = pixel_stride(tensor);
    return step && (tensor.strides[kC] == 1 || *step == 1);
}

}  // namespace

PlaneReducer::PlaneReducer(const Isa& isa, const Tensor& tensor, const Request& request,
                           bool over_batch)
    : isa_(isa),
      tensor_(tensor),
      cpu_(request.hardware.cpu),
      input_(isa, tensor,
             is_interleaved() && has_regular_pixels(tensor)
                 ? LocalLayout::as_stored(tensor, isa)
                 : LocalLayout{.lanes = is_interleaved() ? kC : kW, .dtype = isa.real_dtype()},
             has_regular_pixels(tensor)),
      partition_(work(over_batch), request),
      most_channels_(partition_.largest()[kC]) {
    Scratch scratch;
    totals_ = scratch.reserve_reals(isa, std::max(most_channels_, kMostJoinedFloats));
    long_totals_ = scratch.reserve<double>(most_channels_);
    input_.reserve(scratch,
                   {1, most_channels_, 1, 1, std::min(chunk_pixels(), tensor.plane_size())});
    scheduler_ = TaskScheduler(partition_, scratch);
}

// Along a plane, each lane has a sum of its own, and the lanes are added in a tree.
int64_t PlaneReducer::chunk_pixels() const {
    if (!is_interleaved()) return kMostPlainTerms / 2 * isa_.lanes;
    return input_.in_place() ? kMostPlainTerms / 2 * kReducedRows : kMostPlainTerms;
}

Cycles PlaneReducer::cycles() const {
    constexpr double kTotalCycles = 6;  // to carry one in double, and to finish it
    return {.arithmetic = real(tensor_.size()) / real(isa_.lanes) / cpu_.loads_per_cycle,
            .setup = real(tensor_.dims[kN] * tensor_.channels()) * kTotalCycles,
            .staging = input_.cycles(real(tensor_.size())),
            .memory = streaming_cycles(bytes_of(tensor_), cpu_)};
}

Work PlaneReducer::work(bool over_batch) const {
    constexpr int64_t kMostChannels = 512;
    constexpr int64_t kMostChannelsInPlace = 2048;
    constexpr int64_t kLeastPlanes = 4;
    const int64_t fitting =
        cpu_.l1_bytes / isa_.real_bytes() / std::min(chunk_pixels(), tensor_.plane_size());
    const int64_t most_interleaved = input_.in_place() ? kMostChannelsInPlace : kMostChannels;
    Coord dims = tensor_.dims;
    if (!over_batch) dims[kN] = 1;
    const double totals_bytes = real(tensor_.size() / pixel_count(dims)) * sizeof(double);
    return {
        .pixels = {.dims = dims,
                   .least = is_interleaved() ? kMostPlainTerms : chunk_pixels(),
                   .reread_bytes = 2 * totals_bytes},
        .channels = {.extent = tensor_.channels(),
                     .grain = is_interleaved() ? isa_.lanes : kLeastPlanes,
                     .most = is_interleaved() ? most_interleaved : std::min(fitting, kMostChannels),
                     .reread_bytes = is_interleaved() ? bytes_of(tensor_) / 2 : 0},
        .copies = over_batch ? 1 : tensor_.dims[kN],
        .cycles = cycles().total()};
}

Requirements PlaneReducer::requirements() const {
    Requirements requirements = partition_.estimate(cycles());
    requirements.workspace_bytes = scheduler_.workspace_bytes();
    if (partition_.boxes() > 1) {
        requirements.workspace_bytes += partition_.tasks() * most_channels_ * sizeof(double);
    }
    return requirements;
}

// Narrow pixels with no gaps are joined into rows of whole vectors.
void PlaneReducer::reduce_pixels(Matrix from, int64_t pixels, int64_t channels, Reduction reduction,
                                 double* totals, std::byte* scratch) const {
    const RealArray row_totals = totals_.in(scratch);
    const int64_t pitch = from.row_stride;
    int64_t joined = isa_.lanes / std::gcd(channels, isa_.lanes);
    if (pitch != channels || joined * channels > kMostJoinedFloats) joined = 1;
    while (pixels > 0) {
        if (pixels < joined) joined = 1;
        const int64_t rows = pixels / joined;
        from.row_stride = joined * pitch;
        start_totals(row_totals, joined * channels, reduction);
        isa_.reduce_columns(from, rows, joined * channels, reduction, row_totals.data());
        for (int64_t i = 0; i < joined; ++i) {
            merge_into(totals, row_totals + i * channels, channels, reduction);
        }
        from.data =
            static_cast<std::byte*>(from.data) + rows * from.row_stride * size_of(from.dtype);
        pixels -= rows * joined;
    }
}

void PlaneReducer::reduce(const View& operand, const Box& box, Reduction reduction, double* totals,
                          std::byte* scratch) const {
    const int64_t channels = box[kC].size();
    const RealArray chunk_totals = totals_.in(scratch);
    std::fill_n(totals, channels, identity_of(reduction));
    Coord plane = box.sizes();
    plane[kN] = 1;
    const Tiling chunks(plane, chunk_pixels());
    for (Coord corner = box.first(); corner[kN] < box[kN].end; ++corner[kN]) {
        for (int64_t i = 0; i < chunks.count(); ++i) {
            const Box chunk = chunks.box(i).moved_by(corner);
            const View view = input_.fetch(operand, chunk, scratch);
            const int64_t pixels = pixel_count(chunk.sizes());
            if (is_interleaved()) {
                const int64_t pitch = input_.in_place() ? *pixel_stride(tensor_) : view.strides[kW];
                reduce_pixels({view.address(chunk.first()), view.dtype, pitch, 1}, pixels, channels,
                              reduction, totals, scratch);
                continue;
            }
            start_totals(chunk_totals, channels, reduction);
            isa_.reduce_rows({view.address(chunk.first()), view.strides[kC], channels, pixels},
                             reduction, chunk_totals.data());
            merge_into(totals, chunk_totals, channels, reduction);
        }
    }
}

RealArray PlaneReducer::combine(const double* partials, int64_t count, int64_t channels,
                                Reduction reduction, std::byte* scratch) const {
    double* totals = long_totals_.in(scratch);
    if (count > 1) {
        std::fill_n(totals, channels, identity_of(reduction));
        for (int64_t i = 0; i < count; ++i) {
            merge_into(totals, partials + i * most_channels_, channels, reduction);
        }
    }
    totals_.in(scratch).with_type([&](auto* reals) { std::copy_n(totals, channels, reals); });
    return totals_.in(scratch);
}

}  // namespace convops::cpu

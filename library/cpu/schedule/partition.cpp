#include "cpu/schedule/partition.hpp"

namespace convops::cpu {
namespace {

constexpr int64_t kManyTasks = 16;       // for each worker: one more or less hardly matters
constexpr int64_t kMostExtraRounds = 3;  // of one more task for each worker

// The others wait for a worker that falls behind, by about this much of its last task.
constexpr double kStraggleShare = 0.06;

int64_t grains(const WorkAxis& axis) {
    return axis.grain == 1 ? axis.extent : ceil_div(axis.extent, axis.grain);
}

int64_t fewest_parts(const WorkAxis& axis) {
    return ceil_div(grains(axis), std::max<int64_t>(axis.most / axis.grain, 1));
}

// The next count that makes the parts smaller. Past a few parts, it skips to an eighth more.
int64_t next_parts(const WorkAxis& axis, int64_t parts) {
    const int64_t size = ceil_div(grains(axis), parts + parts / 8);
    return size == 1 ? kUnbounded : ceil_div(grains(axis), size - 1);
}

}  // namespace

// With 2 threads, 7x7 pixels by 512 channels is cut along the channels: each extra box would read
// 9 MB of 3x3 weights again, but each extra part of the channels only 100 KB of input.
Partition::Partition(const Work& work, const CpuHardware& cpu, int64_t threads)
    : work_(work), cpu_(cpu), threads_(threads) {
    const Cut coarsest{Tiling(work.pixels.dims, work.pixels.most, work.pixels.row_grain),
                       fewest_parts(work.channels), fewest_parts(work.columns)};
    const int64_t fewest = coarsest.tasks() * work.copies;
    cut_ = coarsest;
    consider(coarsest, 1);
    for (int64_t workers = threads_;
         workers > 1 && work.cycles / real(workers) + kForkJoinCycles < least_cycles_;
         workers = ceil_div(workers, 2)) {
        consider(coarsest, workers);
        for (int64_t round = 0; round <= kMostExtraRounds && fewest < kManyTasks * workers;
             ++round) {
            search(coarsest, workers, (round_up(fewest, workers) + round * workers) / work.copies);
        }
    }
}

// Tries the counts of parts of the two plain axes, and gives the pixels all the tasks that are
// left.
void Partition::search(const Cut& coarsest, int64_t workers, int64_t most_tasks) {
    const int64_t most_boxes = pixel_count(work_.pixels.dims) / work_.pixels.least;
    const int64_t most_parts = most_tasks / coarsest.tiling.count();
    for (int64_t columns = coarsest.column_parts; columns <= most_parts / coarsest.channel_parts;
         columns = next_parts(work_.columns, columns)) {
        const auto try_channels = [&](int64_t channels) {
            const int64_t boxes = std::min(most_tasks / (channels * columns), most_boxes);
            consider({coarsest.tiling.refined(boxes), channels, columns}, workers);
        };
        const int64_t most_channels = std::min(most_parts / columns, grains(work_.channels));
        for (int64_t channels = coarsest.channel_parts; channels < most_channels;
             channels = next_parts(work_.channels, channels)) {
            try_channels(channels);
        }
        try_channels(most_channels);
    }
}

void Partition::consider(Cut cut, int64_t workers) {
    cut.workers = std::min(workers, cut.tasks() * work_.copies);
    const double cycles = elapsed_cycles(cut, work_.cycles);
    if (cycles >= least_cycles_) return;
    least_cycles_ = cycles;
    cut_ = cut;
}

double Partition::task_share(const Cut& cut) const {
    const auto share = [](const WorkAxis& axis, int64_t parts) {
        return parts == 1 ? 1 : real(ceil_div(grains(axis), parts)) / real(grains(axis));
    };
    return real(pixel_count(cut.tiling.largest())) / real(pixel_count(work_.pixels.dims)) *
           share(work_.channels, cut.channel_parts) * share(work_.columns, cut.column_parts) /
           real(work_.copies);
}

// A worker that finishes early takes over tasks, so none is over an equal share by a whole task.
double Partition::busiest_share(const Cut& cut, double largest) const {
    const double rounds = real(ceil_div(cut.tasks() * work_.copies, cut.workers));
    return std::min({rounds * largest, 1 / real(cut.workers) + largest, 1.0});
}

double Partition::elapsed_cycles(const Cut& cut, double cycles) const {
    // What fits in L2 is read only once by each worker.
    const auto reread = [&](double bytes, int64_t parts, bool can_stay) {
        const bool stays = can_stay && bytes <= real(cpu_.l2_bytes) / 2;
        return bytes * real((stays ? std::min(parts, cut.workers) : parts) - 1);
    };
    const double traffic =
        reread(work_.pixels.reread_bytes, cut.tiling.count(), !work_.sums_over_pixels) +
        reread(work_.channels.reread_bytes, cut.channel_parts, false) +
        reread(work_.columns.reread_bytes, cut.column_parts, false);
    const double workers = real(cut.workers);
    const double overhead =
        streaming_cycles(traffic, cpu_) + real(cut.tasks() * work_.copies) * kTaskCycles;
    const double share = task_share(cut);
    const double busy = cycles * busiest_share(cut, share) + overhead / workers;
    const double joins = work_.sums_over_pixels && cut.tiling.count() > 1 ? 2 : 1;
    if (cut.workers == 1) return busy;
    return busy + kStraggleShare * cycles * share +
           joins * (kForkJoinCycles + workers * kWakeWorkerCycles);
}

Task Partition::task(int64_t index) const {
    Task task{.box = cut_.tiling.box(index % boxes())};
    index /= boxes();
    task.box[kC] = grained_share(work_.channels.extent, work_.channels.grain, cut_.channel_parts,
                                 index % cut_.channel_parts);
    index /= cut_.channel_parts;
    task.columns = grained_share(work_.columns.extent, work_.columns.grain, cut_.column_parts,
                                 index % cut_.column_parts);
    task.copy = index / cut_.column_parts;
    return task;
}

Coord Partition::largest() const {
    Coord sizes = cut_.tiling.largest();
    sizes[kC] = largest_part(work_.channels, cut_.channel_parts);
    return sizes;
}

Requirements Partition::estimate(const Cycles& cycles, double tile_fill) const {
    return {.seconds = elapsed_cycles(cut_, cycles.total()) / cpu_.cycles_per_second,
            .balance = {.workers = cut_.workers,
                        .imbalance = busiest_share(cut_, task_share(cut_)) * real(cut_.workers),
                        .tile_fill = tile_fill}};
}

double least_seconds(const Cycles& cycles, const Request& request) {
    constexpr double kRoundingMargin = 1 - 1e-9;
    constexpr double kFewestWorkers = 2;
    const double alone = cycles.total();
    const double shared = alone / real(request.options.threads) + kForkJoinCycles +
                          kFewestWorkers * kWakeWorkerCycles;
    return kRoundingMargin * (std::min(alone, shared) + kTaskCycles) /
           request.hardware.cpu.cycles_per_second;
}

Team team_for(double cycles, int64_t threads) {
    const double paying = cycles / (1.5 * kForkJoinCycles);
    return {threads, static_cast<int64_t>(std::clamp(paying, 1.0, real(threads)))};
}

}  // namespace convops::cpu

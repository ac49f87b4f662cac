// Times a GPU by events around the replay of a graph. The graph's runs rotate through sets of
// buffers that together outgrow the last cache, so that operands come from memory.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "timing/clock.hpp"

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#endif

namespace profiler {
namespace {

constexpr int64_t kCachesToRotate = 3;
constexpr double kMaxRunsPerGraph = 1000;

void check(GPU(Error_t) status) {
    if (status == GPU(Success)) return;
    static_cast<void>(GPU(GetLastError)());  // or the next kernel's launch would report it again
    throw std::runtime_error(
        fmt::format("timing on the GPU failed: {}", GPU(GetErrorString)(status)));
}

int64_t last_cache_bytes(int device) {
#ifdef __HIP_PLATFORM_AMD__
    // HIP does not report the Infinity Cache, which MI200 and earlier lack. This is the largest.
    constexpr int64_t kInfinityCacheBytes = int64_t{256} << 20;
    hipDeviceProp_t properties{};
    check(hipGetDeviceProperties(&properties, device));
    const bool lacks_it = std::string_view(properties.gcnArchName).starts_with("gfx90");
    return lacks_it ? properties.l2CacheSize : kInfinityCacheBytes;
#else
    int l2_bytes = 0;
    check(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, device));
    return l2_bytes;
#endif
}

template <class T>
std::shared_ptr<T> owned(T* handle, GPU(Error_t) (*destroy)(T*)) {
    return {handle, [destroy](T* owned_handle) { static_cast<void>(destroy(owned_handle)); }};
}

template <class T>
std::shared_ptr<T> make(GPU(Error_t) (*create)(T**), GPU(Error_t) (*destroy)(T*)) {
    T* handle = nullptr;
    check(create(&handle));
    return owned(handle, destroy);
}

template <class Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

// Copies share the stream and its events.
class TimedStream {
public:
    GPU(Stream_t) get() const { return stream_.get(); }

    double time(const std::function<void()>& queue) const {
        check(GPU(EventRecord)(start_.get(), get()));
        queue();
        check(GPU(EventRecord)(stop_.get(), get()));
        check(GPU(EventSynchronize)(stop_.get()));
        float milliseconds = 0;
        check(GPU(EventElapsedTime)(&milliseconds, start_.get(), stop_.get()));
        return milliseconds * 1e-3;
    }

    Shared<GPU(GraphExec_t)> capture(const std::function<void()>& queue) const {
        GPU(Graph_t) graph = nullptr;
        check(GPU(StreamBeginCapture)(get(), GPU(StreamCaptureModeRelaxed)));
        try {
            queue();
        } catch (...) {
            // The stream must leave capture mode, whatever became of the graph.
            if (GPU(StreamEndCapture)(get(), &graph) == GPU(Success)) {
                owned(graph, GPU(GraphDestroy));
            }
            throw;
        }
        check(GPU(StreamEndCapture)(get(), &graph));
        const auto captured = owned(graph, GPU(GraphDestroy));
        GPU(GraphExec_t) executable = nullptr;
        check(GPU(GraphInstantiateWithFlags)(&executable, graph, 0));
        return owned(executable, GPU(GraphExecDestroy));
    }

private:
    // A blocking stream, so that it is ordered with the workload's copies on the default one.
    Shared<GPU(Stream_t)> stream_ = make(GPU(StreamCreate), GPU(StreamDestroy));
    Shared<GPU(Event_t)> start_ = make(GPU(EventCreate), GPU(EventDestroy));
    Shared<GPU(Event_t)> stop_ = make(GPU(EventCreate), GPU(EventDestroy));
};

Sampler prepare(const TimedStream& stream, const Run& run, int64_t sets) {
    const auto run_once = [&] { run(stream.get(), 0); };
    stream.time(run_once);  // loads the kernels
    const double wanted = std::clamp(kSampleSeconds / stream.time(run_once), 1.0, kMaxRunsPerGraph);
    // Whole rotations, unless a run is so slow that the cache cannot matter.
    const double rotations = std::ceil(wanted / static_cast<double>(sets));
    const int64_t runs = wanted == 1 ? 1 : static_cast<int64_t>(rotations) * sets;
    const auto graph = stream.capture([&] {
        for (int64_t i = 0; i < runs; ++i) run(stream.get(), i % sets);
    });
    return [stream, graph, runs] {
        const auto replay = [&] { check(GPU(GraphLaunch)(graph.get(), stream.get())); };
        replay();  // keeps the device busy while the timed replay is queued
        return stream.time(replay) / static_cast<double>(runs);
    };
}

}  // namespace

Clock open_replay_clock(const convops::Context& context) {
    const std::string name = context.info().device;
    const int device = std::stoi(name.substr(name.find(':') + 1));
    check(GPU(SetDevice)(device));
    return {"by graph replay over rotating buffers", kCachesToRotate * last_cache_bytes(device),
            [stream = TimedStream()](const Run& run, int64_t sets) {
                return prepare(stream, run, sets);
            }};
}

}  // namespace profiler

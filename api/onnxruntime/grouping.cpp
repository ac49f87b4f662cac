#include "grouping.hpp"

#include <algorithm>
#include <numeric>

#include "likely_sizes.hpp"

namespace convops::onnx {
namespace {

// A tensor this small costs next to nothing at a group's edge.
constexpr double kSmallElements = 4096;

// Sets of indices that can be joined, each known by one of its members.
class DisjointSets {
public:
    explicit DisjointSets(size_t count) : parents_(count) {
        std::iota(parents_.begin(), parents_.end(), 0);
    }

    size_t find(size_t index) {
        while (parents_[index] != index) {
            parents_[index] = parents_[parents_[index]];
            index = parents_[index];
        }
        return index;
    }

    void join(size_t a, size_t b) { parents_[find(a)] = find(b); }

private:
    std::vector<size_t> parents_;
};

// Whether a node is best run where its result is needed, and not as soon as it can be. Such are
// shape arithmetic, and the small layers that turn a style or a time step into a norm's scale.
bool waits_for_its_readers(const Node& node) {
    if (leader_of(node) || node.is_evaluated()) return true;
    const auto is_small = [](const Tensor* input) {
        return !input || input->is_fixed() || LikelySizes{}.elements(*input) <= kSmallElements;
    };
    return !node.quantizes() && std::ranges::all_of(node.inputs, is_small);
}

// Waves never fall along a path, and rise where it steps from a runnable node to a foreign one. So
// a path that leaves the runnable nodes of a wave can never come back to them.
std::vector<size_t> waves_of(const Model& model, const std::vector<bool>& is_runnable) {
    const auto index_of = [&](const Node* node) -> size_t { return node - model.nodes.data(); };
    std::vector<size_t> waves(model.nodes.size(), 0);
    for (size_t i = 0; i < waves.size(); ++i) {
        for (const Node* producer : model.nodes[i].producers) {
            const size_t from = index_of(producer);
            const bool leaves = is_runnable[from] && !is_runnable[i];
            waves[i] = std::max(waves[i], waves[from] + (leaves ? 1 : 0));
        }
    }
    for (size_t i = waves.size(); i-- > 0;) {
        if (!is_runnable[i] || !waits_for_its_readers(model.nodes[i])) continue;
        size_t latest = SIZE_MAX;
        for (const Tensor* output : model.nodes[i].outputs) {
            if (!output) continue;
            for (const Node* reader : output->readers) {
                const size_t to = index_of(reader);
                latest = std::min(latest, is_runnable[to] ? waves[to] : waves[i]);
            }
        }
        if (latest != SIZE_MAX) waves[i] = latest;
    }
    return waves;
}

}  // namespace

const Node* leader_of(const Node& node) {
    const Tensor* output = node.outputs.empty() ? nullptr : node.outputs[0];
    if (!output || output->is_graph_output || !(node.dequantizes() || output->is_derived)) {
        return nullptr;
    }
    const auto& readers = output->readers;
    const bool has_one =
        !readers.empty() && std::ranges::count(readers, readers[0]) == std::ssize(readers);
    return has_one ? readers[0] : nullptr;
}

std::vector<Nodes> convex_groups(const Model& model, const std::vector<bool>& is_runnable) {
    const size_t count = model.nodes.size();
    const std::vector<size_t> waves = waves_of(model, is_runnable);
    DisjointSets connected(count);
    for (size_t i = 0; i < count; ++i) {
        for (const Node* producer : model.nodes[i].producers) {
            const size_t from = producer - model.nodes.data();
            if (is_runnable[i] && is_runnable[from] && waves[from] == waves[i]) {
                connected.join(i, from);
            }
        }
    }

    std::vector<Nodes> groups(count);
    for (size_t i = 0; i < count; ++i) {
        if (is_runnable[i]) groups[connected.find(i)].push_back(&model.nodes[i]);
    }
    std::erase_if(groups, [](const Nodes& group) { return group.empty(); });
    return groups;
}

}  // namespace convops::onnx

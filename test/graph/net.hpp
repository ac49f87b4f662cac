// Building graphs and running them, through the public API alone.
#pragma once

#include <convops/convops.hpp>
#include <functional>
#include <map>
#include <random>

namespace convops::test {

using Sizes = std::vector<int64_t>;
using Names = std::vector<std::string>;

struct Array {
    Sizes dims;
    std::vector<float> values;  // row-major

    bool operator==(const Array&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Array& array);

// [1,2,3]
std::string list(const Sizes& sizes);

struct Setup {
    bool unfused = false;
    int32_t compute_dtype = CONVOPS_DTYPE_DEFAULT;
    int64_t threads = 2;
    int64_t math = CONVOPS_MATH_STRICT;
    // Unless zero, a seed for the strides of the inputs and outputs: permuted, padded or negative.
    uint32_t strides_seed = 0;
};

// A convops_tensor_verdict that owns its strings.
struct Verdict {
    std::string tensor;
    Names nodes;
    int64_t outcome;
    double difference;
    double allowed;
    std::string detail;
};

// "tensor: detail" for each verdict that is at least as bad.
Names findings(const std::vector<Verdict>& verdicts,
               int64_t least_outcome = CONVOPS_TENSOR_INCONCLUSIVE);

class Net {
public:
    explicit Net(uint32_t seed = 1) : random_(seed) {}

    // Each of these returns the new tensor's name.
    std::string input(const Array& array);
    std::string input(const Sizes& dims) { return input(random_array(dims, -1, 1)); }
    std::string constant(const Array& array);
    std::string constant(const Sizes& dims, float low = -1, float high = 1) {
        return constant(random_array(dims, low, high));
    }

    // An input is a name, or JSON such as 0.5 or null. `keys` is JSON: "axis":1.
    std::string node(const std::string& op, const Names& inputs, const std::string& keys = "") {
        return nodes(op, inputs, keys, 1)[0];
    }
    Names nodes(const std::string& op, const Names& inputs, const std::string& keys, int outputs);

    // With weights that keep the values near 1, and a bias.
    std::string conv(const std::string& x, int64_t channels, int64_t kernel, int64_t groups = 1,
                     const std::string& keys = "");
    std::string batch_norm(const std::string& x);

    Sizes shape(const std::string& name) const;
    void resize_input(size_t index, const Sizes& dims) {
        inputs_[index].second = random_array(dims, -1, 1);
    }

    std::string json(const Names& outputs) const;
    Graph graph(const Names& outputs, const Setup& setup = {}) const;
    GraphPlan plan(const Context& context, const Graph& graph, const Setup& setup = {}) const;

    // The outputs and the workspace start as NaN.
    std::vector<Array> run(const Context& context, const GraphPlan& plan,
                           const convops_run_options& options = make<convops_run_options>()) const;
    std::vector<Array> run(const Context& context, const Names& outputs,
                           const Setup& setup = {}) const;

    // Judges a plan of `graph` against this net's nodes. With a strides seed, the inputs are
    // random.
    std::vector<Verdict> verify(const Context& context, const Graph& graph, const Names& outputs,
                                const Setup& setup) const;
    std::vector<Verdict> verify(const Context& context, const Names& outputs,
                                const Setup& setup = {}) const {
        return verify(context, graph(outputs, setup), outputs, setup);
    }

private:
    std::vector<NamedTensor> constants() const;
    void with_options(const Context& context, const Graph& graph, const Setup& setup,
                      const std::function<void(const convops_graph_plan_options&)>& use) const;
    Array random_array(const Sizes& dims, float low, float high);

    std::mt19937 random_;
    std::vector<std::pair<std::string, Array>> inputs_;
    std::map<std::string, Array> constants_;
    Names nodes_;
    int tensor_count_ = 0;
};

// With no db.
Context open_context(const std::string& device = "cpu");

// The largest difference, over the largest magnitude in `wanted` or 1. NaN if either has one.
double relative_error(const std::vector<Array>& got, const std::vector<Array>& wanted);

// How many random graphs to try: CONVOPS_TEST_PERCENT of the usual number, and at least one.
uint32_t graph_count(uint32_t usual);

struct RandomGraph {
    Net net;
    Names outputs;
};

// The blocks of real networks, and single nodes, wired at random. By default the input is small.
RandomGraph random_graph(uint32_t seed, int moves, const Sizes& input = {});

enum class Scales { kPowersOfTwo, kAny };

// The same between quantize and dequantize nodes. With powers of two, its results are exact.
RandomGraph random_quantized_graph(uint32_t seed, int moves, Scales scales = Scales::kPowersOfTwo);

}  // namespace convops::test

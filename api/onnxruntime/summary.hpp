// What a session claimed and left, over its graph and the subgraphs of its control flow.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "partition.hpp"

namespace convops::onnx {

class Summary {
public:
    // ONNX Runtime may offer a graph twice, and then the later answer stands.
    void record(const std::string& graph, const Partition& parts);

    // A line for the whole, then one for each operator that was left, the commonest first.
    std::vector<std::string> lines() const;

    // The same, as docs/onnxruntime.md describes it.
    std::string json() const;

private:
    using CountByReason = std::map<std::string, int64_t>;

    struct Counts {
        int64_t groups = 0;
        int64_t claimed_nodes = 0;
        int64_t left_nodes = 0;
        std::map<std::string, CountByReason> left_by_operator;
    };

    struct LeftOperator {
        std::string op;
        int64_t nodes;
        std::string reason;  // the commonest
    };

    Counts total() const;
    static std::vector<LeftOperator> left_operators(const Counts& counts);

    std::map<std::string, Counts> by_graph_;
};

}  // namespace convops::onnx

#include "summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace convops::onnx {

void Summary::record(const std::string& graph, const Partition& parts) {
    Counts counts{.groups = std::ssize(parts.groups), .left_nodes = std::ssize(parts.left)};
    for (const auto& group : parts.groups) counts.claimed_nodes += std::ssize(group);
    for (const auto& [node, reason] : parts.left) ++counts.left_by_operator[node->op][reason];
    by_graph_[graph] = std::move(counts);
}

Summary::Counts Summary::total() const {
    Counts sum;
    for (const auto& [graph, counts] : by_graph_) {
        sum.groups += counts.groups;
        sum.claimed_nodes += counts.claimed_nodes;
        sum.left_nodes += counts.left_nodes;
        for (const auto& [op, reasons] : counts.left_by_operator) {
            for (const auto& [reason, nodes] : reasons) sum.left_by_operator[op][reason] += nodes;
        }
    }
    return sum;
}

std::vector<Summary::LeftOperator> Summary::left_operators(const Counts& counts) {
    std::vector<LeftOperator> operators;
    for (const auto& [op, reasons] : counts.left_by_operator) {
        int64_t nodes = 0;
        for (const auto& [reason, count] : reasons) nodes += count;
        const auto& [reason, count] =
            *std::ranges::max_element(reasons, {}, &CountByReason::value_type::second);
        const std::string others =
            count == nodes ? "" : fmt::format(" ({} for other reasons)", nodes - count);
        operators.push_back({op, nodes, reason + others});
    }
    std::ranges::stable_sort(operators, std::greater{}, &LeftOperator::nodes);
    return operators;
}

std::vector<std::string> Summary::lines() const {
    const Counts counts = total();
    std::vector<std::string> lines = {
        fmt::format("summary: claimed {} nodes in {} groups, and left {} to ONNX Runtime",
                    counts.claimed_nodes, counts.groups, counts.left_nodes)};
    for (const auto& [op, nodes, reason] : left_operators(counts)) {
        lines.push_back(fmt::format("summary: left {} {}: {}", nodes, op, reason));
    }
    return lines;
}

std::string Summary::json() const {
    using Json = nlohmann::json;
    const Counts counts = total();
    Json json{
        {"groups", counts.groups}, {"claimed", counts.claimed_nodes}, {"left", Json::array()}};
    for (const auto& [op, nodes, reason] : left_operators(counts)) {
        json["left"].push_back({{"operator", op}, {"nodes", nodes}, {"reason", reason}});
    }
    constexpr int kOneLine = -1;
    return json.dump(kOneLine, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace convops::onnx

// Net::verify, and what the tests ask of its verdicts.
#include "net.hpp"

namespace convops::test {

std::vector<Verdict> Net::verify(const Context& context, const Graph& graph, const Names& outputs,
                                 const Setup& setup) const {
    const std::string text = json(outputs);
    std::vector<Verdict> verdicts;
    const auto keep = [&](const convops_tensor_verdict& given) {
        verdicts.push_back({given.tensor, Names(given.nodes, given.nodes + given.node_count),
                            given.outcome, given.difference, given.allowed, given.detail});
        return true;
    };
    detail::with_descs(constants(), [&](const convops_tensor_desc* const* descs, int64_t count) {
        auto desc = make<convops_graph_desc>();
        desc.json = text.c_str();
        desc.constants = descs;
        desc.constant_count = count;
        with_options(context, graph, setup, [&](const convops_graph_plan_options& options) {
            convops::verify(context, graph, desc, options, keep);
        });
    });
    return verdicts;
}

Names findings(const std::vector<Verdict>& verdicts, int64_t least_outcome) {
    Names found;
    for (const Verdict& verdict : verdicts) {
        if (verdict.outcome >= least_outcome) {
            found.push_back(verdict.tensor + ": " + verdict.detail);
        }
    }
    return found;
}

}  // namespace convops::test

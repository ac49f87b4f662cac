// The entry point that verifies a graph.
#include "graph/verify/verification.hpp"

#include "boundary.hpp"
#include "core/problem/names.hpp"
#include "graph.hpp"

using namespace convops::graph;

namespace {

// Returns whether the caller asks to stop.
bool pass_on(const TensorVerdict& verdict, convops_verdict_fn receive, void* user) {
    std::vector<const char*> nodes;
    nodes.reserve(verdict.nodes.size());
    for (const std::string& name : verdict.nodes) nodes.push_back(name.c_str());
    const convops_tensor_verdict given{.struct_size = sizeof(convops_tensor_verdict),
                                       .tensor = verdict.tensor.c_str(),
                                       .nodes = nodes.data(),
                                       .node_count = std::ssize(nodes),
                                       .outcome = static_cast<int64_t>(verdict.outcome),
                                       .difference = verdict.difference,
                                       .allowed = verdict.allowed,
                                       .detail = verdict.detail.c_str()};
    return receive(user, &given) != 0;
}

}  // namespace

convops_status convops_graph_verify(const convops_context* context, const convops_graph* graph,
                                    const convops_graph_desc* desc,
                                    const convops_graph_plan_options* options,
                                    convops_verdict_fn receive, void* user, convops_error* error) {
    return guarded(error, [&] {
        const Context& self = non_null(context, "context").context;
        const Network& network = non_null(graph, "graph").network;
        const convops_graph_desc given = read_struct(&non_null(desc, "desc"), "desc");
        const GraphOptions wanted = read_graph_options(options, *self.device);
        non_null(receive, "receive");

        std::optional<TensorVerdict> first_wrong;
        const auto report = [&](const TensorVerdict& verdict) {
            const bool is_wrong = verdict.outcome == TensorVerdict::Outcome::kWrong;
            if (is_wrong && !first_wrong) first_wrong = verdict;
            if (pass_on(verdict, receive, user)) {
                fail(Status::kCancelled, "the verification was cancelled");
            }
        };
        verify_graph(self, network, read_network(given, true), wanted, report);
        if (!first_wrong) return;
        fail(Status::kWrongResult, R"(the tensor "{}" is wrong: {})", excerpt(first_wrong->tensor),
             first_wrong->detail);
    });
}

#include "graph/ops/operators.hpp"

namespace convops::graph {
namespace {

OpTable list_all_ops() {
#define CONVOPS_NAME_OPERATORS(NAME) operators::NAME,
    constexpr std::array kFiles = {CONVOPS_OPERATOR_FILES(CONVOPS_NAME_OPERATORS)};
#undef CONVOPS_NAME_OPERATORS
    OpTable all;
    for (const auto& file : kFiles) {
        for (OpSyntax& op : file()) {
            op.keys.insert(op.keys.end(), {"op", "name", "inputs", "outputs"});
            all.push_back(std::move(op));
        }
    }
    return all;
}

}  // namespace

const OpSyntax& find_op(const std::string& name) {
    static const OpTable ops = list_all_ops();
    std::vector<const char*> names;
    for (const OpSyntax& op : ops) {
        if (name == op.name) return op;
        names.push_back(op.name);
    }
    fail(Status::kUnsupported, R"(unknown op "{}"; did you mean "{}"?)", excerpt(name),
         nearest_name(name, names));
}

}  // namespace convops::graph

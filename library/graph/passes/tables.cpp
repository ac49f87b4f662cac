// A tensor that depends, element by element, on one 8-bit tensor alone has at most 256 values. If
// it is quantized in its turn, a table gives it, however many nodes and roundings lie between. That
// covers x * quantize(sigmoid(x)), as quantizers write SiLU.
#include <unordered_map>

#include "graph/ir/code_table.hpp"
#include "graph/ir/row_operation.hpp"
#include "graph/ops/shared.hpp"
#include "graph/passes/passes.hpp"

namespace convops::graph {
namespace {

// A tensor's value for each byte of `source`.
struct Tabulation {
    ValueId source;
    CodeReals reals;
};

// A program with no reduction, on each of the values of its operands from 1 on.
CodeReals evaluate_on_codes(const RowProgram& program, std::span<const CodeReals> inputs) {
    using enum Instruction::Kind;
    CodeReals results{};
    std::array<float, kMaxInstructions> registers{};
    for (int code = 0; code < kCodeCount; ++code) {
        float* written = registers.data();
        for (const Instruction& instruction : program) {
            const auto [a, b, c] = instruction.arguments;
            float& value = *written++ = instruction.value;
            if (instruction.kind == kLoad) value = inputs[instruction.operand - 1][code];
            if (instruction.kind == kActivate) {
                value = instruction.activation.activate(registers[a]);
            }
            if (instruction.kind == kMap) {
                value = apply(instruction.function, registers[a], registers[b], registers[c]);
            }
            if (instruction.kind == kStore) results[code] = registers[a];
        }
    }
    return results;
}

class Tabulator {
public:
    explicit Tabulator(Network& network) : network_(network), editor_(network) {}

    void run() {
        for (const Node& node : network_.nodes) {
            std::optional<Tabulation> result;
            const RowOperation* rows = node.operation->as_rows();
            if (rows && rows->rows().axes.empty()) result = tabulate_program(node);
            if (node.operation->traits().only_converts) result = tabulate_conversion(node);
            if (result) tabulations_.emplace(node.output, *result);
        }
        replace_conversions();
        editor_.finish();
    }

private:
    std::optional<Tabulation> find(ValueId value) const {
        if (const auto found = tabulations_.find(value); found != tabulations_.end()) {
            return found->second;
        }
        const Storage storage = network_.storage(value);
        if (!is_int8(storage.dtype)) return std::nullopt;
        return Tabulation{value, reals_of_codes(storage)};
    }

    std::optional<Tabulation> tabulate_program(const Node& node) const {
        ProgramBuilder program;
        ProgramInputs inputs(network_, program);
        program.store(0, node.operation->as_rows()->write(program, inputs.read(node.inputs)));
        ValueId source = kAbsent;
        std::vector<CodeReals> reals;
        for (const ValueId input : inputs.values()) {
            const std::optional<Tabulation> known = find(input);
            if (!known || (source != kAbsent && known->source != source)) return std::nullopt;
            source = known->source;
            reals.push_back(known->reals);
        }
        if (source == kAbsent ||
            network_.shape(source).size() != network_.shape(node.output).size()) {
            return std::nullopt;
        }
        return Tabulation{source, evaluate_on_codes(*program.finish(), reals)};
    }

    std::optional<Tabulation> tabulate_conversion(const Node& node) const {
        std::optional<Tabulation> known = find(node.inputs[0]);
        if (!known) return std::nullopt;
        const auto [dtype, quantization] = network_.storage(node.output);
        for (float& real : known->reals) {
            real = quantization.to_real(quantization.to_code(real, dtype));
        }
        return known;
    }

    // Going backwards, each table takes in the nodes that are left with no reader.
    void replace_conversions() {
        std::unordered_map<ValueId, Node*> tables;  // the one that replaced a value's reader
        std::vector<Node*> replaced;
        for (auto node = network_.nodes.rbegin(); node != network_.nodes.rend(); ++node) {
            const auto known = tabulations_.find(node->output);
            if (known == tabulations_.end()) continue;
            if (editor_.readers(node->output) == 0 && tables.contains(node->output)) {
                Node* table = tables[node->output];
                for (const ValueId input : node->inputs) tables[input] = table;
                editor_.absorb(*table, *node);
            } else if (node->operation->traits().only_converts) {
                tables[node->inputs[0]] = &*node;
                const Storage storage = network_.storage(node->output);
                const auto& [source, reals] = known->second;
                node->operation = lookup();
                replaced.push_back(&*node);
                editor_.set_inputs(*node,
                                   {source, network_.add_raw_constant({}, to_table(reals, storage),
                                                                      storage.dtype)});
            }
        }
        for (Node* node : replaced) std::ranges::reverse(node->names);
    }

    Network& network_;
    Editor editor_;
    std::unordered_map<ValueId, Tabulation> tabulations_;
};

}  // namespace

void tabulate_functions(Network& network) { Tabulator(network).run(); }

}  // namespace convops::graph

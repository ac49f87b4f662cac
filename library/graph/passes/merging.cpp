#include "graph/passes/merging.hpp"

#include "graph/ir/row_operation.hpp"

namespace convops::graph {
namespace {

// Its program's operand i + 1 is the node's input i.
class MergedRows final : public RowOperation {
public:
    MergedRows(const Rows& rows, const RowProgram& program, const Shape& whole)
        : RowOperation(rows), program_(program), domain_(whole) {}

    Shape domain(const Inputs&) const override { return domain_; }

    Register write(ProgramBuilder& p, Registers inputs) const override {
        std::array<Register, kMaxInstructions> renamed{};
        for (int i = 0;; ++i) {
            Instruction instruction = program_.instructions[i];
            for (int k = 0; k < instruction.argument_count(); ++k) {
                instruction.arguments[k] = renamed[instruction.arguments[k]];
            }
            if (instruction.kind == Instruction::Kind::kStore) return instruction.arguments[0];
            if (instruction.kind == Instruction::Kind::kLoad) {
                renamed[i] = inputs[instruction.operand - 1];
            } else if (instruction.kind == Instruction::Kind::kReduce) {  // which may now simplify
                renamed[i] = p.reduce(instruction.reduction, instruction.arguments[0]);
            } else {
                renamed[i] = p.append(instruction);
            }
        }
    }

private:
    RowProgram program_;
    Shape domain_;
};

// The rows of both, and the shape that they then work on. Empty if they reduce along different
// axes, or if elements of the one would be computed again for each of the other.
std::optional<std::pair<Rows, Shape>> joint_rows(const Network& network, const Node& producer,
                                                 const Node& reader) {
    const RowOperation& first = *producer.operation->as_rows();
    const RowOperation& second = *reader.operation->as_rows();
    const Shape first_domain = first.domain({network, producer});
    const Shape second_domain = second.domain({network, reader});
    const bool first_reduces = !first.rows().axes.empty();
    const bool second_reduces = !second.rows().axes.empty();
    if (first_reduces && second_reduces && first.rows().axes != second.rows().axes) return {};

    Rows rows = first_reduces ? first.rows() : second.rows();
    const Shape& whole = first_reduces ? first_domain : second_domain;
    if (element_count(whole) == 0) return {};
    const Shape of_rows = reduced(whole, rows.axes);
    for (const auto& [domain, reduces] :
         {std::pair{&first_domain, first_reduces}, {&second_domain, second_reduces}}) {
        if (*domain != whole && (reduces || *domain != of_rows)) return {};
    }
    rows.are_collapsed = network.shape(reader.output) != whole;
    if (first.rows().are_collapsed && !rows.are_collapsed) rows.kernel_name = "rows";
    return std::pair{rows, whole};
}

bool merge_into(Editor& editor, Node& producer, Node& reader) {
    const Network& network = editor.network();
    const auto joint = joint_rows(network, producer, reader);
    if (!joint) return false;

    ProgramBuilder program;
    ProgramInputs inputs(network, program);
    const Register between =
        producer.operation->as_rows()->write(program, inputs.read(producer.inputs));
    std::vector<Register> arguments;
    arguments.reserve(reader.inputs.size());
    for (const ValueId input : reader.inputs) {
        arguments.push_back(input == producer.output ? between : inputs.read(input));
    }
    program.store(0, reader.operation->as_rows()->write(program, arguments));
    const std::optional<RowProgram> merged = program.finish();
    if (!merged || inputs.values().empty() || inputs.values().size() >= kMaxStepOperands) {
        return false;
    }
    producer.operation = make<MergedRows>(joint->first, *merged, joint->second);
    editor.set_inputs(producer, inputs.values());
    editor.absorb_at(producer, reader);
    return true;
}

bool merge_one_producer(Editor& editor, Node& node) {
    for (const ValueId input : node.inputs) {
        Node* producer = input == kAbsent ? nullptr : editor.producer(input);
        if (producer && producer->operation->as_rows() &&
            editor.readers(input) == std::ranges::count(node.inputs, input) &&
            merge_into(editor, *producer, node)) {
            return true;
        }
    }
    return false;
}

}  // namespace

void merge_producers(Editor& editor, Node& node) {
    if (!node.operation->as_rows()) return;
    while (merge_one_producer(editor, node)) {
    }
}

}  // namespace convops::graph

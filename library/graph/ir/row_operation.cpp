#include "graph/ir/row_operation.hpp"

#include "graph/schedule/step_builder.hpp"

namespace convops::graph {
namespace {

class OneInstruction final : public RowOperation {
public:
    explicit OneInstruction(const Instruction& instruction) : instruction_(instruction) {}

    Register write(ProgramBuilder& program, Registers inputs) const override {
        if (instruction_.kind == Instruction::Kind::kActivate) {
            return program.activate(instruction_.activation, inputs[0]);
        }
        std::array<Register, kMaxArguments> arguments{};
        std::ranges::copy(inputs, arguments.begin());
        return program.map(instruction_.function, arguments[0], arguments[1], arguments[2]);
    }

    const Instruction* sole_instruction() const override { return &instruction_; }

private:
    Instruction instruction_;
};

class ByFormula final : public RowOperation {
public:
    explicit ByFormula(Formula formula) : formula_(std::move(formula)) {}

    Register write(ProgramBuilder& program, Registers inputs) const override {
        return formula_(program, inputs);
    }

private:
    Formula formula_;
};

}  // namespace

Shape RowOperation::domain(const Inputs& inputs) const {
    Shape shape;
    for (size_t i = 0; i < inputs.count(); ++i) {
        if (inputs.has(i)) shape = broadcast(shape, inputs.shape(i));
    }
    return shape;
}

Shape RowOperation::infer(const Inputs& inputs) const {
    return rows_.are_collapsed ? reduced(domain(inputs), rows_.axes) : domain(inputs);
}

void RowOperation::lower(StepBuilder& steps) const {
    ProgramBuilder program;
    ProgramInputs inputs(steps.network(), program);
    // The first operand is the one that the result may overwrite.
    const Shape whole = domain(steps);
    for (size_t i = 0; i < steps.count() && inputs.values().empty(); ++i) {
        if (steps.has(i) && steps.shape(i) == whole) inputs.read(steps.node().inputs[i]);
    }
    program.store(0, write(program, inputs.read(steps.node().inputs)));
    std::vector<TensorView> operands = {steps.result()};
    for (const ValueId value : inputs.values()) operands.push_back(steps.view_of(value));
    steps.add_rows({rows_.kernel_name, *program.finish(), whole, rows_.axes}, std::move(operands));
}

OperationPtr map_of(Function function) {
    return make<OneInstruction>(Instruction{.kind = Instruction::Kind::kMap, .function = function});
}

OperationPtr activation_of(const Epilogue& activation) {
    return make<OneInstruction>(
        Instruction{.kind = Instruction::Kind::kActivate, .activation = activation});
}

OperationPtr formula_of(Formula formula) { return make<ByFormula>(std::move(formula)); }

const Instruction* sole_instruction(const Node* node) {
    if (!node || node->output == kAbsent) return nullptr;
    const RowOperation* rows = node->operation->as_rows();
    return rows ? rows->sole_instruction() : nullptr;
}

std::optional<Function> sole_function(const Node* node) {
    const Instruction* instruction = sole_instruction(node);
    if (!instruction || instruction->kind != Instruction::Kind::kMap) return std::nullopt;
    return instruction->function;
}

Register ProgramInputs::read(ValueId value) {
    if (value == kAbsent) return kNoRegister;
    const auto& constant = network_.values[value].constant;
    if (constant && constant->size() == 1) return program_.constant(constant->front());
    const size_t place = std::ranges::find(values_, value) - values_.begin();
    if (place == values_.size()) values_.push_back(value);
    return program_.load(1 + place);
}

std::vector<Register> ProgramInputs::read(std::span<const ValueId> values) {
    std::vector<Register> registers;
    registers.reserve(values.size());
    for (const ValueId value : values) registers.push_back(read(value));
    return registers;
}

}  // namespace convops::graph

#include "cpu/steps/registers.hpp"

namespace convops::cpu {
namespace {

// An axis of size 1 counts as varying, so that a dense operand has the tile's form.
Form form_of_operand(const RowProblem& problem, const TileLayout& layout, int operand) {
    if (layout.has_groups() && is_per_row(problem, operand)) {
        return stride_along(problem, operand, layout.column_axis) != 0 ? kRowsForm : kSingleForm;
    }
    const bool by_columns =
        column_step(problem, layout, operand) != 0 || size_along(problem, layout.column_axis) == 1;
    const bool by_rows = stride_along(problem, operand, layout.row_axis) != 0 ||
                         (by_columns && layout.row_axis == kNoAxis);
    return static_cast<Form>((by_columns ? kColumnsForm : 0) | (by_rows ? kRowsForm : 0));
}

}  // namespace

Registers::Registers(const RowProblem& problem, const TileLayout& layout)
    : program_(problem.program) {
    for (int i = 0; i < program_.size; ++i) {
        const Instruction& step = program_.instructions[i];
        RegisterFacts& facts = facts_[i];
        for (int k = 0; k < step.argument_count(); ++k) {
            RegisterFacts& argument = facts_[step.arguments[k]];
            ++argument.uses;
            facts.form = static_cast<Form>(facts.form | argument.form);
            facts.is_per_row = facts.is_per_row && argument.is_per_row;
            facts.depth = std::max(facts.depth, argument.depth);
        }
        if (step.kind == Instruction::Kind::kLoad) {
            facts.form = form_of_operand(problem, layout, step.operand);
            facts.is_per_row = is_per_row(problem, step.operand);
        } else if (step.kind == Instruction::Kind::kReduce) {
            facts.form = kept_form(layout);
            facts.is_per_row = true;
            ++facts.depth;
        }
    }
}

bool Registers::folds_into(Register outer, Register inner, Function function) const {
    const Instruction& step = instruction(inner);
    if (step.kind != Instruction::Kind::kMap || step.function != function) return false;
    return inner == outer || (facts_[inner].uses == 1 && facts_[inner].form == facts_[outer].form &&
                              facts_[inner].is_per_row == facts_[outer].is_per_row);
}

std::optional<Chain> Registers::chain_to(Register last) const {
    Chain chain;
    Register x = last;
    const Instruction& step = instruction(last);
    if (step.kind == Instruction::Kind::kActivate) {
        const Activation activation = step.activation.activation;
        if (activation != Activation::kRelu && activation != Activation::kClamp) return {};
        chain.shape.clamps = true;
        chain.low = step.activation.activate(chain.low);
        chain.high = step.activation.activate(chain.high);
        x = step.arguments[0];
    }
    // The arguments are met last first. Of a sum or a product, either side may lead on.
    int count = 0;
    const auto take = [&](Function function) {
        if (!folds_into(last, x, function)) return 0;
        const auto [first, second, unused] = instruction(x).arguments;
        const auto leads_on = [&](Register side) {
            return folds_into(last, side, Function::kMultiply) ||
                   folds_into(last, side, Function::kSubtract);
        };
        const bool swaps = function != Function::kSubtract && !leads_on(first) && leads_on(second);
        chain.arguments[count++] = swaps ? first : second;
        x = swaps ? second : first;
        return 1;
    };
    chain.shape.adds = take(Function::kAdd);
    for (int i = 0; i < kMaxChainFactors; ++i) chain.shape.factors += take(Function::kMultiply);
    chain.shape.centers = take(Function::kSubtract);
    if (x == last) return {};
    chain.arguments[count] = x;
    std::reverse(chain.arguments.begin(), chain.arguments.begin() + count + 1);
    return chain;
}

Register Registers::moments_for(Register reduction) const {
    const Instruction& mean = instruction(reduction);
    if (mean.reduction != core::Reduction::kMean) return reduction;
    for (Register i = 0; i < size(); ++i) {
        const Instruction& step = instruction(i);
        if (step.kind == Instruction::Kind::kReduce &&
            step.reduction == core::Reduction::kVariance &&
            step.arguments[0] == mean.arguments[0]) {
            return i;
        }
    }
    return reduction;
}

}  // namespace convops::cpu

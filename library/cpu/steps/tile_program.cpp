// A register is compiled when something first needs it, and in the smallest form that holds it: a
// per-channel value takes one line, and only an op that mixes forms sees it as a tile.
#include "cpu/steps/tile_program.hpp"

#include "cpu/steps/host_ops.hpp"
#include "cpu/steps/tile_builder.hpp"

namespace convops::cpu {
namespace {

// By form. Maps in scratch take whole vectors.
constexpr std::array kExactLoops = {kSingleLoop, kColumnLoop, kRowLoop, kTileLoop};
constexpr std::array kMapLoops = {kOneVectorLoop, kColumnLoop, kPaddedRowLoop, kTileLoop};

constexpr Statistic statistic_of(core::Reduction reduction) {
    if (reduction == core::Reduction::kMax) return kMaxStatistic;
    if (reduction == core::Reduction::kMin) return kMinStatistic;
    return reduction == core::Reduction::kVariance ? kMoments : kSumStatistic;
}

constexpr bool averages(core::Reduction reduction) {
    return reduction == core::Reduction::kMean || reduction == core::Reduction::kVariance;
}

class TileCompiler {
public:
    TileCompiler(const RowProblem& problem, const TileLayout& layout, const Isa& isa,
                 ConstantLines& constants)
        : problem_(problem),
          layout_(layout),
          isa_(isa),
          kernels_(*isa.graph),
          constants_(constants),
          registers_(problem, layout),
          builder_(problem, layout) {}

    // Operand 0 may be the memory of operand 1, so it is stored last of all.
    TileProgram compile() && {
        const int sweeps = layout_.holds_rows ? 0 : count_sweeps();
        for (sweep_ = 0; sweep_ <= sweeps; ++sweep_) {
            Register last_store = -1;
            for (Register i = 0; i < registers_.size(); ++i) {
                if (!registers_[i].is_per_row) known_[kValue][i] = known_[kAsTile][i] = false;
            }
            for (Register i = 0; i < registers_.size(); ++i) {
                const Instruction& step = registers_.instruction(i);
                if (step.kind == Kind::kReduce && sweeps > 0 && registers_[i].depth == sweep_ + 1) {
                    accumulate(i);
                }
                if (step.kind != Kind::kStore || sweep_of_store(i, sweeps) != sweep_) continue;
                if (step.operand == 0) {
                    last_store = i;
                } else {
                    store(step);
                }
            }
            if (last_store >= 0) store(registers_.instruction(last_store));
        }
        return std::move(builder_).finish(sweeps);
    }

private:
    using Kind = Instruction::Kind;

    // What is remembered of a register.
    enum Memo { kValue, kAsTile, kTileStatistic, kTotals, kMemoCount };

    int count_sweeps() const {
        int sweeps = 1;
        for (Register i = 0; i < registers_.size(); ++i) {
            const Instruction& step = registers_.instruction(i);
            const bool needs_own = step.kind == Kind::kStore && !is_per_row(problem_, step.operand);
            sweeps = std::max(sweeps, registers_[i].depth + (needs_own ? 1 : 0));
        }
        return sweeps;
    }

    int sweep_of_store(Register index, int sweeps) const {
        const int8_t operand = registers_.instruction(index).operand;
        if (sweeps == 0 || is_per_row(problem_, operand)) return sweeps;
        return operand == 0 ? sweeps - 1 : registers_[index].depth;
    }

    TileOp& add(bool is_per_row, TileKernel kernel, Loop loop, const Place& result,
                std::span<const Place> arguments) {
        return builder_.add(2 * sweep_ + (is_per_row ? 0 : 1), kernel, loop, result, arguments);
    }

    template <class Make>
    Place remembered(Memo memo, Register index, Make make) {
        if (!known_[memo][index]) {
            places_[memo][index] = make();
            known_[memo][index] = true;
        }
        return places_[memo][index];
    }

    // In the register's own form.
    Place value(Register index) {
        return remembered(kValue, index, [&] {
            const Instruction& step = registers_.instruction(index);
            if (step.kind == Kind::kLoad) return load(index);
            if (step.kind == Kind::kConstant) return constant(step.value);
            return step.kind == Kind::kReduce ? reduction(index) : map(index);
        });
    }

    // As an op of that form reads it.
    Place argument(Register index, Form form) {
        const RegisterFacts& facts = registers_[index];
        const bool needs_op =
            facts.form == kRowsForm || (facts.form == kColumnsForm && layout_.is_packed);
        if (form != kTileForm || !needs_op) return value(index);
        return remembered(kAsTile, index, [&] {
            const std::array line{value(index)};
            if (layout_.has_groups()) {
                const Place columns = builder_.reserve(kColumnsForm);
                add(facts.is_per_row, kernels_.spread, kRowLoop,
                    {columns.base, columns.offset, layout_.folded, 1}, line);
                return columns;
            }
            Place tile = builder_.reserve(kTileForm);
            if (!layout_.is_packed) tile = {tile.base, tile.offset, isa_.lanes, 0};
            const bool repeats = facts.form == kColumnsForm;
            add(facts.is_per_row, repeats ? kernels_.repeat : kernels_.spread,
                kExactLoops[facts.form], tile, line);
            return tile;
        });
    }

    // As one float for each row of the tile.
    Place scalar(Register index) {
        const Instruction& step = registers_.instruction(index);
        if (step.kind == Kind::kLoad && is_f32(step.operand)) {
            return operand_place(problem_, layout_, step.operand);
        }
        const Place line = value(index);
        return {line.base, line.offset, line.step, 0};
    }

    // How many arguments after the first can be scalars, as ChainShape has them.
    int count_scalars(Form form, std::span<const Register> arguments) const {
        if (form != kTileForm || layout_.is_packed || layout_.has_groups()) return 0;
        const auto is_scalar = [&](Register x) { return (registers_[x].form & kColumnsForm) == 0; };
        const auto end = std::find_if_not(arguments.begin() + 1, arguments.end(), is_scalar);
        // Constants alone do better in a loop that can be made flat.
        const bool varies = std::any_of(arguments.begin() + 1, end, [&](Register x) {
            return registers_[x].form == kRowsForm;
        });
        if (!varies || is_scalar(arguments[0]) || std::any_of(end, arguments.end(), is_scalar)) {
            return 0;
        }
        return static_cast<int>(end - arguments.begin()) - 1;
    }

    bool is_f32(int operand) const { return problem_.operands[operand].dtype == DType::kF32; }

    Place line_of(int operand, Form form) const {
        const Place tile = operand_place(problem_, layout_, operand);
        if (form == kTileForm) return tile;
        if (form == kColumnsForm) return {operand, 0, 0, tile.step};
        const int64_t step = layout_.has_groups()
                                 ? stride_along(problem_, operand, layout_.column_axis)
                                 : tile.pitch;
        return {operand, 0, 0, step == 0 ? 1 : step};
    }

    Place constant(float number) {
        std::ranges::fill(constants_.lines[constant_count_], number);
        const auto offset = static_cast<int32_t>(constant_count_++ * sizeof constants_.lines[0]);
        return {kConstantBase, offset, 0, 0};
    }

    Place load(Register index) {
        const int8_t operand = registers_.instruction(index).operand;
        const auto [form, is_per_row, depth, uses] = registers_[index];
        Place from = line_of(operand, form);
        if (layout_.gathers && is_scattered(problem_, layout_, operand)) {
            const Place to = builder_.reserve(form);
            from.step = 0;  // so its loop is never made flat
            TileOp& op = add(is_per_row, gather_tile, kExactLoops[form], to, std::array{from});
            op.run_length = gathered_run(problem_, operand);
            op.offsets = builder_.keep(gathered_offsets(problem_, layout_, operand));
            return to;
        }
        if (is_f32(operand) && from.step == 1 && (form & kColumnsForm) != 0) return from;
        Place to = builder_.reserve(form);
        if (form != kSingleForm || !is_f32(operand)) {
            add(is_per_row, load_tile, kExactLoops[form], to, std::array{from});
            from = to;
        }
        if (form == kSingleForm) {
            to.step = 0;
            add(is_per_row, kernels_.spread, kSingleLoop, to, std::array{from});
        }
        return to;
    }

    Place map(Register index) {
        const Instruction& step = registers_.instruction(index);
        const Register first = step.arguments[0];
        Chain chain;
        int count = step.argument_count();
        std::ranges::copy(step.arguments, chain.arguments.begin());
        const RegisterFacts& facts = registers_[index];
        int scalars = 0;
        TileKernel kernel = kernels_.activate;
        if (const std::optional<Chain> found = registers_.chain_to(index)) {
            chain = *found;
            count = chain.shape.argument_count();
            chain.shape.scalars =
                count_scalars(facts.form, std::span(chain.arguments).first(count));
            if (!kernels_.chain(chain.shape)) chain.shape.scalars = 0;
            kernel = kernels_.chain(chain.shape);
            scalars = chain.shape.scalars;
        } else if (step.kind == Kind::kMap && step.function == Function::kExp &&
                   registers_.folds_into(index, first, Function::kSubtract)) {
            std::ranges::copy(registers_.instruction(first).arguments, chain.arguments.begin());
            count = 2;
            scalars = count_scalars(facts.form, std::span(chain.arguments).first(count));
            kernel = kernels_.exp_of_difference[scalars];
        } else if (step.kind == Kind::kMap) {
            kernel = kernels_.map(step.function);
        }
        std::array<Place, kMaxTileArguments> arguments;
        for (int k = 0; k < count; ++k) {
            arguments[k] = k >= 1 && k <= scalars ? scalar(chain.arguments[k])
                                                  : argument(chain.arguments[k], facts.form);
        }
        Place result = builder_.reserve(facts.form);
        TileOp& op = add(facts.is_per_row, kernel, kMapLoops[facts.form], result,
                         std::span(arguments).first(count));
        op.activation = step.activation;
        op.low = chain.low;
        op.high = chain.high;
        if (facts.form == kSingleForm) result.step = 0;
        return result;
    }

    // The lines that one tile gives.
    Place tile_statistic(Register reduction) {
        const Register index = registers_.moments_for(reduction);
        return remembered(kTileStatistic, index, [&] {
            const Instruction& step = registers_.instruction(index);
            const Register x = step.arguments[0];
            Statistic statistic = statistic_of(step.reduction);
            std::array<Register, kMaxArguments> terms{x};
            if (statistic == kSumStatistic && registers_[x].uses == 1 &&
                registers_.folds_into(x, x, Function::kMultiply)) {
                statistic = kDot;
                terms = registers_.instruction(x).arguments;
            }
            const size_t count = statistic == kDot ? 2 : 1;
            std::array<Place, 2> arguments;
            for (size_t k = 0; k < count; ++k) arguments[k] = argument(terms[k], kTileForm);
            const ReductionKernels& kernels = kernels_.reductions;
            const Place lines =
                builder_.reserve(kept_form(layout_), statistic == kMoments ? kMomentLines : 1);
            TileOp& op =
                add(false, (layout_.reduces_columns ? kernels.across : kernels.down)[statistic],
                    kept_loop(), lines, std::span(arguments).first(count));
            op.averages = layout_.holds_rows && averages(step.reduction);

            return lines;
        });
    }

    // Over the line that a tile is reduced to.
    Loop kept_loop() const { return layout_.reduces_columns ? kRowLoop : kColumnLoop; }

    void accumulate(Register index) {
        const Statistic statistic = statistic_of(registers_.instruction(index).reduction);
        const Place lines = tile_statistic(index);
        places_[kTotals][index] = builder_.reserve_totals();
        add(false, kernels_.reductions.accumulate[statistic], kept_loop(), places_[kTotals][index],
            std::array{lines});
    }

    Place reduction(Register index) {
        const core::Reduction kind = registers_.instruction(index).reduction;
        if (layout_.holds_rows) {
            const Place lines = tile_statistic(index);
            const int64_t line = kind == core::Reduction::kVariance ? 1 : 0;
            const int64_t offset = lines.offset + line * lines.pitch * size_of(DType::kF32);
            return {lines.base, static_cast<int32_t>(offset), 0, 1};
        }
        const Place totals{kFirstTotalsBase, places_[kTotals][index].offset};
        const Place result = builder_.reserve(kept_form(layout_));
        const Statistic statistic = statistic_of(kind);
        TileOp& op = add(
            true,
            layout_.has_groups() ? finish_groups(statistic) : kernels_.reductions.finish[statistic],
            kept_loop(), result, std::array{totals});
        op.run_length = layout_.folded;
        op.averages = averages(kind);
        return result;
    }

    void store(const Instruction& step) {
        const bool per_row = layout_.has_rows && is_per_row(problem_, step.operand);
        const Form form = per_row ? kept_form(layout_) : kTileForm;
        const Register x = step.arguments[0];
        const Place to = line_of(step.operand, form);
        Place from = argument(x, form);
        bool is_temporary =
            registers_[x].uses == 1 && (layout_.holds_rows || !registers_[x].is_per_row);
        if (from.step == 0) {
            const Place copy = builder_.reserve(form);
            add(per_row, kernels_.chain({}), kMapLoops[form], copy, std::array{from});
            from = copy;
            is_temporary = true;
        }
        if (form == kTileForm && is_temporary && is_f32(step.operand) && to.step == 1 &&
            builder_.redirect(from, kTileLoop, to)) {
            return;
        }
        add(per_row, store_tile, kExactLoops[form], to, std::array{from});
    }

    const RowProblem& problem_;
    const TileLayout& layout_;
    const Isa& isa_;
    const GraphKernels& kernels_;
    ConstantLines& constants_;
    Registers registers_;
    TileBuilder builder_;
    int sweep_ = 0;
    size_t constant_count_ = 0;
    bool known_[kMemoCount][kMaxInstructions]{};
    Place places_[kMemoCount][kMaxInstructions];
};

}  // namespace

TileProgram compile_tiles(const RowProblem& problem, const TileLayout& layout, const Isa& isa,
                          ConstantLines& constants) {
    return TileCompiler(problem, layout, isa, constants).compile();
}

}  // namespace convops::cpu

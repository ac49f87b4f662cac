// A tensor that depends, element by element, on one 8-bit tensor alone has at most 256 values. If
// it is quantized in its turn, a table gives it, however many nodes and roundings lie between. That
// covers x * quantize(sigmoid(x)), as quantizers write SiLU.
#include <unordered_map>

#include "core/graph/quantization.hpp"

namespace convops::core {
namespace {

// A tensor's value for each byte of `source`.
struct Tabulation {
    ValueId source;
    CodeReals reals;
};

class Tabulator {
public:
    explicit Tabulator(Network& network) : network_(network), editor_(network) {}

    void run() {
        for (const Node& node : network_.nodes) {
            std::optional<Tabulation> result;
            if (node.as<Elementwise>()) result = tabulate_chain(node);
            if (node.as<Convert>()) result = tabulate_conversion(node);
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

    std::optional<Tabulation> tabulate_chain(const Node& node) const {
        ValueId source = kAbsent;
        std::vector<CodeReals> inputs;
        for (const ValueId input : node.inputs) {
            if (const std::optional<float> number = editor_.scalar(input)) {
                inputs.emplace_back().fill(*number);
                continue;
            }
            const std::optional<Tabulation> known = find(input);
            if (!known || (source != kAbsent && known->source != source)) return std::nullopt;
            source = known->source;
            inputs.push_back(known->reals);
        }
        if (source == kAbsent ||
            network_.shape(source).size() != network_.shape(node.output).size()) {
            return std::nullopt;
        }
        CodeReals reals = inputs[0];
        size_t other = 0;
        for (const ElementOp& op : node.as<Elementwise>()->ops) {
            if (op.is_binary()) ++other;
            for (int i = 0; i < kCodeCount; ++i) reals[i] = op.apply(reals[i], inputs[other][i]);
        }
        return Tabulation{source, reals};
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
        for (auto node = network_.nodes.rbegin(); node != network_.nodes.rend(); ++node) {
            const auto known = tabulations_.find(node->output);
            if (known == tabulations_.end()) continue;
            if (editor_.readers(node->output) == 0 && tables.contains(node->output)) {
                Node* table = tables[node->output];
                for (const ValueId input : node->inputs) tables[input] = table;
                editor_.absorb(*table, *node);
            } else if (node->as<Convert>()) {
                tables[node->inputs[0]] = &*node;
                const Storage storage = network_.storage(node->output);
                const auto& [source, reals] = known->second;
                node->operation = Lookup{};
                editor_.set_inputs(
                    *node,
                    {source, network_.add_integers({}, to_table(reals, storage), storage.dtype)});
            }
        }
        for (Node& node : network_.nodes) {
            if (node.as<Lookup>()) std::ranges::reverse(node.names);
        }
    }

    Network& network_;
    Editor editor_;
    std::unordered_map<ValueId, Tabulation> tabulations_;
};

}  // namespace

CodeReals reals_of_codes(const Storage& storage) {
    CodeReals reals{};
    for (int32_t code = lowest_code(storage.dtype); code <= highest_code(storage.dtype); ++code) {
        reals[static_cast<uint8_t>(code)] = storage.quantization.to_real(code);
    }
    return reals;
}

IntegerConstant to_table(const CodeReals& reals, const Storage& storage) {
    IntegerConstant table(kCodeCount);
    for (int i = 0; i < kCodeCount; ++i) {
        store_integer(table.data(), storage.dtype, i,
                      storage.quantization.to_code(reals[i], storage.dtype));
    }
    return table;
}

void tabulate_functions(Network& network) { Tabulator(network).run(); }

}  // namespace convops::core

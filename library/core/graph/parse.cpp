// From JSON to a network: names, and the rules that hold for every node.
#include <unordered_map>

#include "core/base/json.hpp"
#include "core/graph/in_context.hpp"
#include "core/graph/operations.hpp"

namespace convops::core {
namespace {

constexpr size_t kMaxNodes = 65536;
constexpr size_t kMaxNameBytes = 4096;  // of a node, which each of its steps repeats

const Json& required_array(const Fields& fields, const char* key, size_t least, size_t most) {
    const Json& array = fields.demand(key);
    expect(array.is_array(), key, array, "be a list");
    require(array.size() >= least, "{} has {} values, but needs at least {}", key, array.size(),
            least);
    require(array.size() <= most, "{} has {} values, but takes at most {}", key, array.size(),
            most);
    return array;
}

DType read_dtype(const Fields& fields, DType fallback) {
    const auto dtype = fields.choice<DType>("dtype");
    if (dtype == DType::kDefault) return fallback;
    if (dtype != DType::kF32 && dtype != DType::kF16 && dtype != DType::kBF16) {
        fail(Status::kUnsupported, "dtype ({}) must be f32, f16 or bf16", name_of(dtype));
    }
    return dtype;
}

// As much as a node, which may be malformed, says of its name.
std::string name_of_node(const Json& node, size_t index) {
    const auto name = node.find("name");
    if (name != node.end() && name->is_string()) return name->get<std::string>();
    const auto outputs = node.find("outputs");
    if (outputs != node.end() && outputs->is_array() && !outputs->empty() &&
        outputs->front().is_string()) {
        return outputs->front().get<std::string>();
    }
    return fmt::format("nodes[{}]", index);
}

class Parser {
public:
    Parser(const ConstantLookup& constants, bool reads_data)
        : constants_(constants), reads_data_(reads_data) {}

    Network parse(const Json& object) && {
        const Fields fields(object, "the graph",
                            std::array{"name", "dtype", "inputs", "nodes", "outputs"});
        network_.dtype = read_dtype(fields, DType::kF32);
        for (const Json& input : required_array(fields, "inputs", 0, kMaxPorts - 1)) {
            in_context([&] { return fmt::format("inputs[{}]", network_.inputs.size()); },
                       [&] { add_input(input); });
        }
        const Json& nodes = required_array(fields, "nodes", 1, kMaxNodes);
        for (size_t i = 0; i < nodes.size(); ++i) {
            Node node{.names = {name_of_node(nodes[i], i)}, .op = nullptr};
            in_context([&] { return node.label(); }, [&] { add_node(nodes[i], node); });
        }
        const size_t most_outputs = kMaxPorts - network_.inputs.size();
        for (const Json& name : required_array(fields, "outputs", 1, most_outputs))
            add_output(name);
        return std::move(network_);
    }

private:
    ValueId define(Value value) {
        const auto id = static_cast<ValueId>(network_.values.size());
        if (!ids_.emplace(value.name, id).second) {
            fail(Status::kInvalid, R"(the tensor "{}" is defined twice)", excerpt(value.name));
        }
        return network_.add_value(std::move(value));
    }

    void add_input(const Json& object) {
        const Fields fields(object, "an input", std::array{"name", "shape", "dtype"});
        Shape shape;
        for (const Json& size : required_array(fields, "shape", 0, kMaxPorts)) {
            shape.push_back(size.is_null() ? kUnknown : to_integer(size, "a size"));
            expect(size.is_null() || shape.back() >= 0, "a size", size, "be null or at least 0");
        }
        check_shape(shape, "the input");
        const ValueId id = define({to_text(fields.demand("name"), "name"), shape});
        network_.inputs.push_back({id, read_dtype(fields, network_.dtype)});
    }

    ValueId find_input(const Json& input) {
        if (input.is_null()) return kAbsent;
        if (input.is_number()) return network_.add_constant({}, {to_real(input, "an input")});
        expect(input.is_string(), "an input", input, "be a name, a number or null");
        const std::string& name = to_text(input, "an input");
        if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
        const std::optional<HostTensor> tensor = constants_(name);
        if (!tensor) {
            fail(
                Status::kInvalid,
                R"(its input "{}" is no input of the graph, constant, or output of an earlier node)",
                excerpt(name));
        }
        return define(
            {name, tensor->view.dims,
             std::make_shared<Constant>(reads_data_ ? to_constant(*tensor) : Constant{})});
    }

    void read_inputs(const Fields& fields, const OpSyntax& syntax, Node& node) {
        const std::string_view op = syntax.name;
        const bool is_variadic = syntax.most_inputs == kMaxPorts;
        for (const Json& input :
             required_array(fields, "inputs", syntax.least_inputs, syntax.most_inputs)) {
            const size_t i = node.inputs.size();
            const bool is_optional = (i >= syntax.least_inputs && !is_variadic) ||
                                     (op == "batch_norm" && (i == 1 || i == 2));
            require(is_optional || !input.is_null(), "inputs[{}] must not be null", i);
            node.inputs.push_back(find_input(input));
        }
        if (!is_variadic) node.inputs.resize(syntax.most_inputs, kAbsent);
    }

    // Adds a copy of `node` for each output.
    void add_node(const Json& object, Node& node) {
        expect(object.is_object(), "a node", object, "be a JSON object");
        require(object.contains("op"), "op is missing");
        const OpSyntax& syntax = find_op(to_text(object["op"], "op"));
        node.op = syntax.name;
        const Fields fields(object, "the node", syntax.keys);
        if (const Json* name = fields.find("name")) to_text(*name, "name");
        require(node.names[0].size() <= kMaxNameBytes, "its name must have at most {} bytes",
                kMaxNameBytes);
        read_inputs(fields, syntax, node);

        const bool is_split = std::string_view(syntax.name) == "split";
        const Json& outputs = required_array(fields, "outputs", 1, is_split ? kMaxPorts : 1);
        require(network_.nodes.size() + outputs.size() <= kMaxNodes,
                "the nodes have over {} outputs", kMaxNodes);
        const int64_t rank = std::ssize(network_.shape(node.inputs[0]));
        for (int64_t i = 0; i < std::ssize(outputs); ++i) {
            node.operation = syntax.read({fields, syntax.name, rank, i, std::ssize(outputs)});
            if (node.as<Layer>()) node.inputs.resize(kLayerInputCount, kAbsent);
            node.output = define({to_text(outputs[i], "an output"), infer_shape(network_, node)});
            network_.nodes.push_back(node);
        }
    }

    void add_output(const Json& name) {
        const auto found = ids_.find(to_text(name, "an output"));
        const bool is_written = found != ids_.end() &&
                                found->second >= std::ssize(network_.inputs) &&
                                !network_.values[found->second].constant;
        expect(is_written, "an output of the graph", name, "be the output of a node");
        expect(std::ranges::count(network_.outputs, found->second, &Port::value) == 0,
               "an output of the graph", name, "be listed once");
        network_.outputs.push_back({found->second, network_.dtype});
    }

    const ConstantLookup& constants_;
    bool reads_data_;
    Network network_;
    std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace

std::string Node::label() const {
    const std::string kind = op ? fmt::format(" ({})", op) : "";
    return fmt::format("node \"{}\"{}", excerpt(names.front()), kind);
}

Network parse_network(std::string_view text, const ConstantLookup& constants, bool reads_data) {
    return Parser(constants, reads_data).parse(parse_json(text, {.bytes = kMaxGraphBytes}));
}

}  // namespace convops::core

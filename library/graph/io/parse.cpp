// From JSON to a network: names, and the rules that hold for every node.
#include <unordered_map>

#include "core/base/json.hpp"
#include "graph/io/io.hpp"
#include "graph/io/node_reader.hpp"
#include "graph/ir/in_context.hpp"
#include "graph/ops/operators.hpp"

namespace convops::graph {
namespace {

constexpr size_t kMaxNodes = 65536;
constexpr size_t kMaxGraphNesting = 64;  // of the JSON, which size expressions make deep
constexpr size_t kMaxNameBytes = 4096;   // of a node, which each of its steps repeats

const Json& required_array(const Fields& fields, const char* key, size_t least, size_t most) {
    const Json& array = fields.demand(key);
    expect(array.is_array(), key, array, "be a list");
    require(array.size() >= least, "{} has {} values, but needs at least {}", key, array.size(),
            least);
    require(array.size() <= most, "{} has {} values, but takes at most {}", key, array.size(),
            most);
    return array;
}

DType read_graph_dtype(const Fields& fields) {
    const auto dtype = fields.choice<DType>("dtype");
    if (dtype == DType::kDefault) return DType::kF32;
    if (!is_mixable_float(dtype)) {
        fail(Status::kUnsupported, "dtype ({}) must be f32, f16 or bf16. An input may have another",
             name_of(dtype));
    }
    return dtype;
}

// f32, f16 and bf16 are all of one kind to the nodes: the graph's floats.
Storage storage_for(DType dtype) { return {is_mixable_float(dtype) ? DType::kDefault : dtype}; }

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
        network_.dtype = read_graph_dtype(fields);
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
        for (const Json& name : required_array(fields, "outputs", 1, most_outputs)) {
            add_output(name);
        }
        return std::move(network_);
    }

private:
    void name_value(ValueId id, const std::string& name) {
        if (!ids_.emplace(name, id).second) {
            fail(Status::kInvalid, R"(the tensor "{}" is defined twice)", excerpt(name));
        }
        network_.values[id].name = name;
    }

    ValueId define(const std::string& name, Value value) {
        const ValueId id = network_.add_value(std::move(value));
        name_value(id, name);
        return id;
    }

    void add_input(const Json& object) {
        const Fields fields(object, "an input", std::array{"name", "shape", "dtype"});
        std::vector<int64_t> sizes;
        for (const Json& size : required_array(fields, "shape", 0, kMaxPorts)) {
            sizes.push_back(size.is_null() ? kUnknown : to_integer(size, "a size"));
            expect(size.is_null() || sizes.back() >= 0, "a size", size, "be null or at least 0");
        }
        const Shape shape = sizes;
        check_shape(shape, "the input");
        const auto dtype = fields.choice<DType>("dtype");
        const ValueId id = define(to_text(fields.demand("name"), "name"),
                                  {.shape = shape, .storage = storage_for(dtype)});
        network_.inputs.push_back({id, dtype == DType::kDefault ? network_.dtype : dtype});
    }

    ValueId find_input(const Json& input) {
        if (input.is_null()) return kAbsent;
        if (input.is_number()) return network_.add_constant({}, {to_real(input, "an input")});
        if (input.is_array()) {
            Constant numbers;
            for (const Json& number : input) numbers.push_back(to_real(number, "an input's value"));
            return network_.add_constant({std::ssize(input)}, std::move(numbers));
        }
        expect(input.is_string(), "an input", input, "be a name, a number, a list of them or null");
        const std::string& name = to_text(input, "an input");
        if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
        const std::optional<HostTensor> tensor = constants_(name);
        if (!tensor) {
            if (const auto number = non_finite_number(name)) {
                return network_.add_constant({}, {*number});
            }
            fail(
                Status::kInvalid,
                R"(its input "{}" is no input of the graph, constant, or output of an earlier node)",
                excerpt(name));
        }
        Value value{.shape = tensor->view.dims};
        if (!is_fp8(tensor->view.dtype)) value.storage = storage_for(tensor->view.dtype);
        if (value.storage.dtype != DType::kDefault) {
            value.raw = std::make_shared<RawConstant>(reads_data_ ? to_raw_constant(*tensor)
                                                                  : RawConstant{});
        } else {
            value.constant =
                std::make_shared<Constant>(reads_data_ ? to_constant(*tensor) : Constant{});
        }
        return define(name, std::move(value));
    }

    void read_inputs(const Fields& fields, const OpSyntax& syntax, Node& node) {
        const bool is_variadic = syntax.most_inputs == kMaxPorts;
        for (const Json& input :
             required_array(fields, "inputs", syntax.least_inputs, syntax.most_inputs)) {
            const size_t i = node.inputs.size();
            const bool is_optional = (i >= syntax.least_inputs && !is_variadic) ||
                                     std::ranges::count(syntax.optional_inputs, i) > 0;
            require(is_optional || !input.is_null(), "inputs[{}] must not be null", i);
            node.inputs.push_back(find_input(input));
        }
        if (!is_variadic) node.inputs.resize(syntax.most_inputs, kAbsent);
    }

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
        const Json& outputs = required_array(fields, "outputs", 1, syntax.most_outputs);
        output_count_ += outputs.size();
        require(output_count_ <= kMaxNodes, "the nodes have over {} outputs", kMaxNodes);

        NodeReader reader(network_, node, fields, outputs.size(),
                          [this](const Json& name) { return find_input(name); });
        if (!syntax.checks_dtypes) reader.require_floats();
        const Results results = syntax.read(reader);
        for (size_t i = 0; i < outputs.size(); ++i) {
            name_value(results.values[i], to_text(outputs[i], "an output"));
        }
    }

    void add_output(const Json& name) {
        const auto found = ids_.find(to_text(name, "an output"));
        const bool is_written =
            found != ids_.end() && found->second >= std::ssize(network_.inputs) &&
            !network_.values[found->second].constant && !network_.values[found->second].raw;
        expect(is_written, "an output of the graph", name, "be the output of a node");
        expect(std::ranges::count(network_.outputs, found->second, &Port::value) == 0,
               "an output of the graph", name, "be listed once");
        network_.outputs.push_back({found->second, network_.storage(found->second).dtype});
    }

    const ConstantLookup& constants_;
    bool reads_data_;
    Network network_;
    std::unordered_map<std::string, ValueId> ids_;
    size_t output_count_ = 0;  // of the nodes
};

}  // namespace

Network parse_network(std::string_view text, const ConstantLookup& constants, bool reads_data) {
    return Parser(constants, reads_data)
        .parse(parse_json(text, {.bytes = kMaxGraphBytes, .nesting = kMaxGraphNesting}));
}

}  // namespace convops::graph

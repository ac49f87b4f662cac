#include "graph/run/ports.hpp"

#include <unordered_map>

#include "core/problem/names.hpp"
#include "graph/ir/in_context.hpp"

namespace convops::graph {
namespace {

Range at_address(Range span, const void* data) {
    const auto address = static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(data));
    return {address + span.begin, address + span.end};
}

std::optional<Tensor> as_tensor(const TensorView& view) {
    Tensor tensor{view.dtype, {1, 1, 1, 1, 1}};
    if (view.rank() > tensor.dims.size()) return std::nullopt;
    std::ranges::copy(view.dims, tensor.dims.begin());
    std::ranges::copy(view.strides, tensor.strides.begin());
    return tensor;
}

// One of f32, f16 and bf16 can stand in for another, but other types are what the graph says.
void check_port_dtype(DType given, DType declared) {
    require(given == DType::kDefault || given == declared ||
                (is_mixable_float(given) && is_mixable_float(declared)),
            "its dtype ({}) must be {}", name_of(given),
            is_mixable_float(declared) ? "f32, f16 or bf16" : name_of(declared));
}

TensorView input_view(const TensorDesc& desc, const Shape& declared, DType dtype) {
    const Shape shape = desc.dims.value_or(declared);
    require(shape.size() == declared.size(), "its rank ({}) must be {}", shape.size(),
            declared.size());
    require(is_known(shape), "the graph does not give all its sizes, so the plan must");
    return desc.view(shape, dtype);
}

void check_fixed_sizes(const Shape& given, const Shape& fixed) {
    for (size_t axis = 0; axis < fixed.size(); ++axis) {
        require(fixed[axis] == kUnknown || given[axis] == fixed[axis],
                "its size on axis {} ({}) must be {}, which the model was loaded with", axis,
                given[axis], fixed[axis]);
    }
}

TensorView output_view(const TensorDesc& desc, const Shape& shape, DType dtype) {
    if (desc.dims && *desc.dims != shape) {
        fail(Status::kInvalid, "its shape ({}) must be the computed one ({})",
             to_string(*desc.dims), to_string(shape));
    }
    const TensorView view = desc.view(shape, dtype);
    require(!view.overlaps_itself(), "its strides make its elements overlap, but it is written");
    return view;
}

}  // namespace

TensorView TensorDesc::view(const Shape& shape, DType fallback) const {
    check_shape(shape, "the tensor");
    const Shape order =
        layout == Layout::kChannelsLast ? channels_last(shape.size()) : row_major(shape.size());
    TensorView result =
        TensorView::dense(shape, order, dtype == DType::kDefault ? fallback : dtype);
    if (!strides) return result;
    require(layout == Layout::kDefault, "it has both a layout and strides");
    require(strides->size() == shape.size(), "it needs {} strides, not {}", shape.size(),
            strides->size());
    check_strides(shape, *strides, "the tensor");
    result.strides = *strides;
    return result;
}

Ports::Ports(Network& network, std::span<const TensorDesc> given)
    : input_count_(network.inputs.size()) {
    std::unordered_map<std::string_view, const TensorDesc*> unused;
    for (const TensorDesc& desc : given) {
        require(unused.emplace(desc.name, &desc).second, R"(the tensor "{}" is described twice)",
                excerpt(desc.name));
    }
    const auto describe = [&](const Port& port, const char* kind, auto make_view) {
        Value& value = network.values[port.value];
        const auto found = unused.extract(value.name);
        const TensorDesc desc = found ? *found.mapped() : TensorDesc{};
        in_context([&] { return fmt::format("{} \"{}\"", kind, excerpt(value.name)); },
                   [&] {
                       check_port_dtype(desc.dtype, port.dtype);
                       add(value.name, make_view(desc, value.shape, port.dtype));
                       if (port.has_fixed_sizes) check_fixed_sizes(views_.back().dims, value.shape);
                   });
        if (is_int8(port.dtype)) views_.back().quantization = value.storage.quantization;
        value.shape = views_.back().dims;
    };
    for (const Port& input : network.inputs) describe(input, "input", input_view);
    for (const Node& node : network.nodes) {
        network.values[node.output].shape =
            in_context([&] { return node.label(); }, [&] { return infer_shape(network, node); });
    }
    for (const Port& output : network.outputs) describe(output, "output", output_view);
    if (!unused.empty()) {
        fail(Status::kInvalid, R"(the tensor "{}" is no input or output of the graph)",
             excerpt(unused.begin()->first));
    }
}

void Ports::add(const std::string& name, TensorView view) {
    view.buffer = static_cast<int32_t>(views_.size());
    names_.push_back(name);
    spans_.push_back(view.byte_span());
    views_.push_back(view);
}

void Ports::check_apart(size_t written, size_t other, std::span<void* const> buffers) const {
    const Range shared = intersect(at_address(spans_[written], buffers[written]),
                                   at_address(spans_[other], buffers[other]));
    if (shared.empty()) return;
    const std::optional<Tensor> a = as_tensor(views_[written]);
    const std::optional<Tensor> b = as_tensor(views_[other]);
    require(a && b && !overlap(*a, buffers[written], *b, buffers[other]),
            R"("{}" ({}) is written, so it must not overlap "{}" ({}))", names_[written],
            buffers[written], names_[other], buffers[other]);
}

void Ports::check(std::span<void* const> buffers, int64_t alignment, const void* workspace,
                  int64_t workspace_bytes) const {
    require(buffers.size() == views_.size(),
            "buffer_count ({}) must be {}: the inputs, then the outputs", buffers.size(),
            views_.size());
    const Range scratch = at_address({0, workspace_bytes}, workspace);
    for (size_t i = 0; i < views_.size(); ++i) {
        if (spans_[i].empty()) continue;
        const int64_t multiple = std::max(alignment, size_of(views_[i].dtype));
        require(buffers[i] != nullptr, R"("{}" is null, but the plan needs {} bytes there)",
                names_[i], spans_[i].size());
        require(reinterpret_cast<std::uintptr_t>(buffers[i]) % multiple == 0,
                R"("{}" ({}) must be aligned to {} bytes)", names_[i], buffers[i], multiple);
        require(intersect(scratch, at_address(spans_[i], buffers[i])).empty(),
                R"(workspace ({}) is written, so it must not overlap "{}" ({}))", workspace,
                names_[i], buffers[i]);
        for (size_t other = 0; other < i && i >= input_count_; ++other) {
            check_apart(i, other, buffers);
        }
    }
}

}  // namespace convops::graph

// What the names in a graph or a function stand for.
#pragma once

#include "core/base/error.hpp"
#include "core/problem/names.hpp"
#include "onnx/file/proto.hpp"

namespace convops::onnx {

// The names of one graph, or of one call of a function.
struct Scope {
    const Opsets* opsets;
    const AttributeProtos* arguments = nullptr;  // of the call
    const Scope* outer = nullptr;                // whose tensors a subgraph can read
    int depth = 0;
    std::map<std::string_view, Tensor*> tensors{};

    Tensor& find(std::string_view name) const {
        for (const Scope* scope = this; scope; scope = scope->outer) {
            const auto found = scope->tensors.find(name);
            if (found != scope->tensors.end() && found->second) return *found->second;
        }
        core::fail(core::Status::kInvalid,
                   R"(the tensor "{}" is no input, constant or output of a node)",
                   core::excerpt(name));
    }

    void bind(std::string_view name, Tensor* tensor) {
        core::require(name.empty() || tensors.emplace(name, tensor).second,
                      R"(the tensor "{}" is defined twice)", core::excerpt(name));
    }

    // An input that a call leaves out is bound to null.
    Tensor* operand(std::string_view name) const {
        const auto own = tensors.find(name);
        if (name.empty() || (own != tensors.end() && !own->second)) return nullptr;
        return &find(name);
    }

    AttributeProtos resolve_attributes(const NodeProto& proto) const {
        AttributeProtos attributes;
        for (const AttributeProto& attribute : proto.attributes) {
            if (attribute.reference.empty()) {
                attributes[attribute.name] = &attribute;
            } else if (arguments && arguments->contains(attribute.reference)) {
                attributes[attribute.name] = arguments->at(attribute.reference);
            }
        }
        return attributes;
    }
};

}  // namespace convops::onnx

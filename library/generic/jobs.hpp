// What every back end has a generic instance for.
#pragma once

#include "core/problem/names.hpp"

namespace convops::generic {

using namespace core;

// Calls visit(kind, dtype) for each pair that a valid problem can have.
template <class Visit>
void for_each_generic_job(Visit visit) {
    for (size_t i = 0; i < kNames<Kind>.size(); ++i) {
        const auto kind = static_cast<Kind>(i);
        for (const DType dtype : kMixableFloats) visit(kind, dtype);
        visit(kind, DType::kF64);
    }
    for (const Kind kind : kQuantizedKinds) {
        for (const DType dtype : kInt8Dtypes) visit(kind, dtype);
        for (const DType dtype : kFp8Dtypes) visit(kind, dtype);
    }
}

}  // namespace convops::generic

// Saying where in a graph a failure arose.
#pragma once

#include "core/base/error.hpp"

namespace convops::graph {

using namespace core;

// Returns body(). If that fails, its message is prefixed with where().
template <class Where, class Body>
auto in_context(Where where, Body body) {
    try {
        return body();
    } catch (const Failure& failure) {
        throw Failure(failure.status(), where() + ": " + failure.what());
    }
}

}  // namespace convops::graph

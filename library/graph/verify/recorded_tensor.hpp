// A named tensor as a run of a plan left it, and what is known of the steps that wrote it.
#pragma once

#include <set>
#include <string>

#include "core/catalog/instance.hpp"
#include "graph/verify/band_copies.hpp"

namespace convops::graph {

// How the steps that wrote one tensor may have rounded.
struct Arithmetic {
    DType narrow = DType::kF32;  // of their weights, and of what passes between them
    Accuracy sums{};             // of the least accurate layer
    int64_t layers = 0;          // among the steps
};

// The least and the greatest of an element's copies. If either is NaN, both are.
struct Held {
    double low;
    double high;
};

// The memory of one buffer, on the host.
class RecordedBuffer {
public:
    // `span` is that of its bytes, around `origin`.
    RecordedBuffer(const std::byte* origin, Range span, std::optional<BandCopies> bands = {})
        : origin_(origin), span_(span), bands_(std::move(bands)) {}

    // Empty for an element that no band has computed.
    std::optional<Held> at(DType dtype, int64_t offset) const;

    // Whether it holds no NaN or infinity, even between elements.
    bool is_finite(DType dtype) const;

private:
    bool scan(DType dtype) const;

    const std::byte* origin_;
    Range span_;
    std::optional<BandCopies> bands_;
    mutable std::optional<bool> is_finite_{};
};

struct RecordedTensor {
    std::string name;
    TensorView view;
    const RecordedBuffer* buffer = nullptr;
    Arithmetic arithmetic{};
    std::set<std::string> sources{};  // the recorded tensors that its steps read

    // Element `index` in row-major order. An 8-bit one is its code, or else the real behind that.
    std::optional<Held> at(int64_t index, bool as_code) const;

    bool is_finite() const { return !buffer || buffer->is_finite(view.dtype); }
};

// The coordinates of element `index` in row-major order, and back.
Shape position_of(int64_t index, const Shape& dims);
int64_t index_of(const Shape& position, const Shape& dims);

// The offset of that element from the view's first.
int64_t offset_of(int64_t index, const TensorView& view);

// It keeps every bit of an s32.
double load_exactly(const void* data, DType dtype, int64_t offset);

}  // namespace convops::graph

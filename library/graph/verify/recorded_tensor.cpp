#include "graph/verify/recorded_tensor.hpp"

namespace convops::graph {
namespace {

// A float is NaN or infinite if every bit of its exponent is set.
template <class Bits>
bool has_finite_bits(const void* data, Range elements, Bits exponent) {
    const auto* words = static_cast<const Bits*>(data);
    Bits found = 0;
    for (int64_t i = elements.begin; i < elements.end; ++i) {
        found |= (words[i] & exponent) == exponent ? 1 : 0;
    }
    return found == 0;
}

bool are_finite(const void* data, DType dtype, Range elements) {
    if (dtype == DType::kF32) return has_finite_bits<uint32_t>(data, elements, 0x7f800000);
    if (dtype == DType::kBF16) return has_finite_bits<uint16_t>(data, elements, 0x7f80);
    if (dtype == DType::kF16) return has_finite_bits<uint16_t>(data, elements, 0x7c00);
    for (int64_t i = elements.begin; is_float(dtype) && i < elements.end; ++i) {
        if (!std::isfinite(load_exactly(data, dtype, i))) return false;
    }
    return true;
}

}  // namespace

std::optional<Held> RecordedBuffer::at(DType dtype, int64_t offset) const {
    if (!bands_) {
        const double value = load_exactly(origin_, dtype, offset);
        return Held{value, value};
    }
    const int64_t height = std::ssize(bands_->row_offsets);
    const int64_t row = offset / bands_->row_size;
    const int64_t shift = row / height * bands_->sample_stride + offset % bands_->row_size;
    std::optional<Held> held;
    for (const int64_t start : bands_->row_offsets[row % height]) {
        const double value = load_exactly(origin_, dtype, start + shift);
        if (!held) held = {value, value};
        held = {apply(Function::kMinimum, held->low, value),
                apply(Function::kMaximum, held->high, value)};
    }
    return held;
}

bool RecordedBuffer::is_finite(DType dtype) const {
    if (!is_finite_) is_finite_ = scan(dtype);
    return *is_finite_;
}

bool RecordedBuffer::scan(DType dtype) const {
    const int64_t bytes = size_of(dtype);
    if (!bands_) return are_finite(origin_, dtype, {span_.begin / bytes, span_.end / bytes});
    for (int64_t sample = 0; sample < bands_->samples; ++sample) {
        for (const std::vector<int64_t>& copies : bands_->row_offsets) {
            for (const int64_t start : copies) {
                const int64_t first = sample * bands_->sample_stride + start;
                if (!are_finite(origin_, dtype, {first, first + bands_->row_size})) return false;
            }
        }
    }
    return true;
}

std::optional<Held> RecordedTensor::at(int64_t index, bool as_code) const {
    const std::optional<Held> held = buffer->at(view.dtype, view.offset + offset_of(index, view));
    if (!held || as_code || !is_int8(view.dtype)) return held;
    const auto real = [&](double code) {
        return view.quantization.to_real(static_cast<int32_t>(code));
    };
    return Held{real(held->low), real(held->high)};
}

Shape position_of(int64_t index, const Shape& dims) {
    Shape position(dims.size());
    for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
        position[axis] = index % dims[axis];
    }
    return position;
}

int64_t index_of(const Shape& position, const Shape& dims) {
    int64_t index = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) index = index * dims[axis] + position[axis];
    return index;
}

int64_t offset_of(int64_t index, const TensorView& view) {
    int64_t offset = 0;
    for (size_t axis = view.rank(); axis-- > 0 && index > 0; index /= view.dims[axis]) {
        offset += index % view.dims[axis] * view.strides[axis];
    }
    return offset;
}

double load_exactly(const void* data, DType dtype, int64_t offset) {
    if (dtype != DType::kI64) return load_element<double>(data, dtype, offset);
    return static_cast<double>(static_cast<const int64_t*>(data)[offset]);
}

}  // namespace convops::graph

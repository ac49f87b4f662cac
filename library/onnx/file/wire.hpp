// Protobuf's wire format, through protozero, with the reader's limits. As in any protobuf reader, a
// field that is not known, or has another wire type, is skipped.
#pragma once

#include <bit>
#include <protozero/pbf_reader.hpp>

#include "core/base/error.hpp"
#include "onnx/file/limits.hpp"
#include "onnx/model.hpp"

namespace convops::onnx::wire {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

static_assert(std::endian::native == std::endian::little, "ONNX's tensors are little-endian");

constexpr uint32_t number_field(uint32_t field) {
    return protozero::tag_and_type(field, Wire::varint);
}
constexpr uint32_t float_field(uint32_t field) {
    return protozero::tag_and_type(field, Wire::fixed32);
}
constexpr uint32_t double_field(uint32_t field) {
    return protozero::tag_and_type(field, Wire::fixed64);
}
// Text, a message or a packed list.
constexpr uint32_t bytes_field(uint32_t field) {
    return protozero::tag_and_type(field, Wire::length_delimited);
}

inline std::string_view get_bytes(pbf_reader& field) {
    const protozero::data_view view = field.get_view();
    return {view.data(), view.size()};
}

inline std::string_view get_text(pbf_reader& field) {
    const std::string_view text = get_bytes(field);
    if (text.size() > limits::kTextBytes) {
        core::fail(core::Status::kUnsupported, "a name has {} bytes, over the limit of {}",
                   text.size(), limits::kTextBytes);
    }
    core::require(text.find('\0') == std::string_view::npos, "a name holds a null character");
    return text;
}

inline std::string_view get_domain(pbf_reader& field) {
    const std::string_view domain = get_text(field);
    return domain == "ai.onnx" ? "" : domain;
}

inline void check_rank(const Integers& dims) {
    if (dims.size() <= limits::kRank) return;
    core::fail(core::Status::kUnsupported, "a tensor's rank is over the limit of {}",
               limits::kRank);
}

// Counts the fields of a whole file.
class FieldReader {
public:
    void count_field() {
        if (++fields_ <= limits::kFields) return;
        core::fail(core::Status::kUnsupported,
                   "it has over {} fields, besides its tensors' elements", limits::kFields);
    }

    bool next(pbf_reader& field) {
        count_field();
        return field.next();
    }

    void add_integers(pbf_reader& field, Integers& list) {
        if (field.wire_type() == Wire::varint) return list.push_back(field.get_int64());
        for (const int64_t value : field.get_packed_int64()) {
            count_field();
            list.push_back(value);
        }
    }

    void add_floats(pbf_reader& field, Reals& list) {
        if (field.wire_type() == Wire::fixed32) return list.push_back(field.get_float());
        for (const float value : field.get_packed_float()) {
            count_field();
            list.push_back(value);
        }
    }

    // Calls `use` on each field of one kind.
    template <class Use>
    void each(pbf_reader message, uint32_t wanted, Use use) {
        while (next(message)) {
            if (message.tag_and_type() == wanted) {
                use(message);
            } else {
                message.skip();
            }
        }
    }

private:
    int64_t fields_ = 0;
};

template <class Body>
auto reporting_damage(Body body) {
    try {
        return body();
    } catch (const protozero::end_of_buffer_exception&) {
        core::fail(core::Status::kInvalid, "it is cut short, or is not an ONNX model");
    } catch (const protozero::exception&) {
        core::fail(core::Status::kInvalid, "it is damaged, or is not an ONNX model");
    }
}

}  // namespace convops::onnx::wire

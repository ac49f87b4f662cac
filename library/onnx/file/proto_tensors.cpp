#include "onnx/file/proto_tensors.hpp"

namespace convops::onnx {
namespace {

using namespace wire;

void external_entry(FieldReader& reader, pbf_reader message, TensorProto& tensor) {
    std::string_view key;
    reader.each(message, bytes_field(1), [&](pbf_reader& field) { key = get_text(field); });
    reader.each(message, bytes_field(2),
                [&](pbf_reader& field) { tensor.external_data[key] = get_text(field); });
}

// Calls `take` with the bytes of each run of elements.
template <class Take>
void for_each_typed_run(std::string_view message, size_t element_bytes, Take take) {
    const auto take_number = [&](auto number) {
        take({reinterpret_cast<const char*>(&number), std::min(element_bytes, sizeof number)});
    };
    for (pbf_reader field(message.data(), message.size()); field.next();) {
        switch (field.tag_and_type()) {
            case float_field(4):
                take_number(field.get_fixed32());
                break;
            case double_field(10):
                take_number(field.get_fixed64());
                break;
            case number_field(5):
            case number_field(7):
            case number_field(11):
                take_number(field.get_uint64());
                break;
            case bytes_field(4):
            case bytes_field(10):
                take(get_bytes(field));
                break;
            case bytes_field(5):
            case bytes_field(7):
            case bytes_field(11):
                for (const uint64_t number : field.get_packed_uint64()) take_number(number);
                break;
            default:
                field.skip();
        }
    }
}

}  // namespace

TensorProto parse_tensor(FieldReader& reader, std::string_view bytes) {
    TensorProto tensor{.message = bytes};
    reader.count_field();
    for (pbf_reader field(bytes.data(), bytes.size()); field.next();) {
        switch (field.tag_and_type()) {
            case number_field(1):
            case bytes_field(1):
                reader.add_integers(field, tensor.dims);
                check_rank(tensor.dims);
                break;
            case number_field(2):
                tensor.type = field.get_int32();
                break;
            case bytes_field(8):
                tensor.name = get_text(field);
                break;
            case bytes_field(9):
                tensor.raw_data = get_bytes(field);
                break;
            case bytes_field(13):
                external_entry(reader, field.get_message(), tensor);
                break;
            case number_field(14):
                tensor.is_external = field.get_int64() == 1;
                break;
            default:
                field.skip();
        }
    }
    return tensor;
}

TensorProto parse_sparse_tensor(FieldReader& reader, pbf_reader field) {
    TensorProto values;
    TensorProto indices;
    Integers dims;
    while (reader.next(field)) {
        switch (field.tag_and_type()) {
            case bytes_field(1):
                values = parse_tensor(reader, get_bytes(field));
                break;
            case bytes_field(2):
                indices = parse_tensor(reader, get_bytes(field));
                break;
            case number_field(3):
            case bytes_field(3):
                reader.add_integers(field, dims);
                check_rank(dims);
                break;
            default:
                field.skip();
        }
    }
    values.sparse_indices = std::make_shared<TensorProto>(std::move(indices));
    values.sparse_dims = std::move(dims);
    return values;
}

std::string_view typed_elements(const TensorProto& tensor, int64_t count, size_t element_bytes,
                                std::string& decoded) {
    const size_t wanted = count * element_bytes;
    std::string_view whole;
    size_t found = 0;
    reporting_damage([&] {
        for_each_typed_run(tensor.message, element_bytes, [&](std::string_view run) {
            found += run.size();
            // Only a packed list of floats is longer than an element, and it lies in the file.
            if (run.size() == wanted && run.size() > element_bytes) {
                whole = run;
            } else if (found <= wanted) {
                decoded += run;
            }
        });
    });
    core::require(found == wanted, "its shape has {} elements, but it holds {}", count,
                  found / element_bytes);
    return whole.empty() ? decoded : whole;
}

}  // namespace convops::onnx

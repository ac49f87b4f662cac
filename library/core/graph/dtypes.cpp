// Which nodes take integers, and which give them.
#include "core/base/error.hpp"
#include "core/graph/network.hpp"
#include "core/problem/names.hpp"

namespace convops::core {
namespace {

class TypeCheck {
public:
    TypeCheck(Network& network, const Node& node) : network_(network), node_(node) {}

    DType run() const {
        if (const Rescale* rescale = node_.as<Rescale>()) {
            return rescale->quantizes ? quantize(*rescale) : dequantize();
        }
        if (std::string_view(node_.op) == "conv_integer") return integer_conv();
        if (is_int8(dtype(0)) && keeps_elements(node_)) return move_codes();
        for (size_t i = 0; i < node_.inputs.size(); ++i) require_float(i);
        return DType::kDefault;
    }

private:
    DType dtype(size_t input) const {
        const ValueId value = node_.inputs[input];
        return value == kAbsent ? DType::kDefault : network_.values[value].storage.dtype;
    }

    const char* dtype_name(size_t input) const {
        return dtype(input) == DType::kDefault ? "a float" : name_of(dtype(input));
    }

    void require_float(size_t input) const {
        if (dtype(input) == DType::kDefault) return;
        fail(Status::kUnsupported, "inputs[{}] ({}) must be a float: dequantize it first", input,
             dtype_name(input));
    }

    void require_int8(size_t input, const char* what) const {
        require(is_int8(dtype(input)), "{} ({}) must be u8 or s8", what, dtype_name(input));
    }

    void check_zero_point(size_t input, DType wanted, const char* what) const {
        if (node_.inputs[input] == kAbsent) return;
        Value& value = network_.values[node_.inputs[input]];
        if (value.constant && value.name.empty()) make_integers(value, wanted, what);
        require(dtype(input) == wanted, "{} ({}) must be {}, as its tensor is", what,
                dtype_name(input), name_of(wanted));
    }

    static void make_integers(Value& numbers, DType dtype, const char* what) {
        const Constant& reals = *numbers.constant;
        IntegerConstant integers(reals.size() * size_of(dtype));
        for (int64_t i = 0; i < std::ssize(reals); ++i) {
            const double real = reals[i];
            const bool fits = is_int8(dtype)
                                  ? real >= lowest_code(dtype) && real <= highest_code(dtype)
                                  : real >= INT32_MIN && real <= INT32_MAX;
            require(fits && real == std::floor(real), "{} ({}) must be a whole number that fits {}",
                    what, real, name_of(dtype));
            store_integer(integers.data(), dtype, i, static_cast<int32_t>(real));
        }
        numbers.constant.reset();
        numbers.integers = std::make_shared<IntegerConstant>(std::move(integers));
        numbers.storage = {dtype};
    }

    DType quantize(const Rescale& rescale) const {
        require_float(Rescale::kX);
        require_float(Rescale::kScale);
        DType result = rescale.dtype;
        if (result == DType::kDefault) result = dtype(Rescale::kZeroPoint);
        if (result == DType::kDefault) result = DType::kU8;
        if (!is_int8(result)) {
            fail(Status::kUnsupported, "dtype ({}) must be u8 or s8", name_of(result));
        }
        check_zero_point(Rescale::kZeroPoint, result, "the zero point");
        return result;
    }

    DType dequantize() const {
        require(dtype(Rescale::kX) != DType::kDefault, "x (a float) must be u8, s8 or s32");
        require_float(Rescale::kScale);
        check_zero_point(Rescale::kZeroPoint, dtype(Rescale::kX), "the zero point");
        return DType::kDefault;
    }

    DType integer_conv() const {
        require_int8(kLayerX, "x");
        require_int8(kLayerWeights, "the weights");
        check_zero_point(kLayerInputZeroPoint, dtype(kLayerX), "the zero point of x");
        check_zero_point(kLayerWeightsZeroPoint, dtype(kLayerWeights), "the weights' zero point");
        for (const size_t input : {kLayerWeights, kLayerWeightsZeroPoint}) {
            const ValueId value = node_.inputs[input];
            if (value == kAbsent || network_.values[value].is_constant()) continue;
            fail(Status::kUnsupported, "the weights and their zero point must be constants");
        }
        const auto has_count = [&](size_t input, int64_t count) {
            const ValueId value = node_.inputs[input];
            return value == kAbsent || network_.shape(value).empty() ||
                   network_.shape(value) == Shape{count};
        };
        const int64_t channels = network_.shape(node_.inputs[kLayerWeights])[0];
        require(has_count(kLayerInputZeroPoint, 1), "the zero point of x must be one number");
        require(has_count(kLayerWeightsZeroPoint, 1) || has_count(kLayerWeightsZeroPoint, channels),
                "the weights' zero point must be one number, or a list of {}", channels);
        return DType::kS32;
    }

    DType move_codes() const {
        for (size_t i = 1; node_.as<Concat>() && i < node_.inputs.size(); ++i) {
            require(dtype(i) == dtype(0), "inputs[{}] ({}) must be {}, as the first is", i,
                    dtype_name(i), dtype_name(0));
        }
        return dtype(0);
    }

    Network& network_;
    const Node& node_;
};

}  // namespace

bool keeps_elements(const Node& node) {
    if (const Layer* layer = node.as<Layer>()) return layer->desc.is_max_pool();
    if (const Upsample* upsample = node.as<Upsample>()) return !upsample->linear;
    return node.as<Concat>() || node.as<SplitPart>() || node.as<Slice>() || node.as<Pad>() ||
           node.as<Transpose>() || node.as<Reshape>();
}

DType infer_dtype(Network& network, const Node& node) { return TypeCheck(network, node).run(); }

}  // namespace convops::core

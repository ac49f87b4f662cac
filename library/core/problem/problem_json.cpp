#include "core/problem/problem_json.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <limits>
#include <set>
#include <utility>

#include "core/base/json.hpp"
#include "core/problem/names.hpp"

namespace convops::core {
namespace {

constexpr size_t kMaxBytes = 64 << 10;
constexpr int kMaxNesting = 16;
constexpr size_t kMaxKeys = 256;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

constexpr std::array kProblemKeys = {"op",          "direction",
                                     "input",       "out_channels",
                                     "kernel",      "groups",
                                     "output_size", "stride",
                                     "dilation",    "pad",
                                     "pad_end",     "output_padding",
                                     "ceil_mode",   "count_include_pad",
                                     "divisor",     "dtype",
                                     "layout",      "pad_mode",
                                     "bias",        "addend",
                                     "indices",     "alpha",
                                     "beta",        "activation",
                                     "operands",    "name",
                                     "count",       "output",
                                     "why",         "fill",
                                     "view"};

std::string quoted(const Json& value) {
    return excerpt(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

// Like `require`, but the value is printed only if it breaks the rule.
void expect(bool holds, std::string_view key, const Json& value, std::string_view rule) {
    if (!holds) fail(Status::kInvalid, "{} ({}) must {}", key, quoted(value), rule);
}

// The members of one object, by type. A null value counts as absent.
class Fields {
public:
    Fields(const Json& object, std::string_view what, std::span<const char* const> keys)
        : object_(object) {
        expect(object.is_object(), what, object, "be a JSON object");
        for (const auto& item : object.items()) {
            if (std::ranges::find(keys, item.key()) != keys.end()) continue;
            fail(Status::kInvalid, R"(unknown key "{}" in {}; did you mean "{}"?)",
                 excerpt(item.key()), what, nearest_name(item.key(), keys));
        }
    }

    const Json* find(const char* key) const {
        const auto found = object_.find(key);
        return found == object_.end() || found->is_null() ? nullptr : &*found;
    }

    void demand(const char* key) const { require(find(key) != nullptr, "{} is missing", key); }

    // Zero, which stands for the default in a ProblemDesc, when the key is absent.
    int64_t nonzero(const char* key) const {
        const Json* value = find(key);
        if (!value) return 0;
        const int64_t number = to_integer(*value, key);
        require(number != 0, "{} (0) must not be zero", key);
        return number;
    }

    bool flag(const char* key, bool fallback = false) const {
        const Json* value = find(key);
        if (!value) return fallback;
        if (value->is_boolean()) return value->get<bool>();
        expect(*value == 0 || *value == 1, key, *value, "be true or false");
        return *value == 1;
    }

    float real(const char* key, float fallback) const {
        const Json* value = find(key);
        if (!value) return fallback;
        expect(value->is_number(), key, *value, "be a number");
        const auto number = static_cast<float>(value->get<double>());
        expect(std::isfinite(number), key, *value, "be a finite f32");
        return number;
    }

    template <class Enum>
    Enum choice(const char* key) const {
        const Json* value = find(key);
        if (!value) return Enum{};
        expect(value->is_string(), key, *value, "be a string");
        return parse_name<Enum>(value->get_ref<const std::string&>(), key);
    }

    std::vector<int64_t> list(const char* key) const {
        std::vector<int64_t> numbers;
        const Json* value = find(key);
        if (!value) return numbers;
        expect(value->is_array() && !value->empty(), key, *value, "be a list of whole numbers");
        for (const Json& item : *value) numbers.push_back(to_integer(item, key));
        return numbers;
    }

    // One number for all spatial dimensions, or one for each.
    Sizes sizes(const char* key, int64_t rank) const {
        Sizes result{};
        const Json* value = find(key);
        if (!value) return result;
        const auto numbers = value->is_array() ? list(key) : std::vector{to_integer(*value, key)};
        if (numbers.size() != 1 && std::ssize(numbers) != rank) {
            fail(Status::kInvalid,
                 "{} ({}) must have one value, or one for each of the {} spatial dimensions", key,
                 quoted(*value), rank);
        }
        for (int64_t i = 0; i < rank; ++i) result[i] = numbers[i % numbers.size()];
        return result;
    }

    Sizes positive_sizes(const char* key, int64_t rank) const {
        const Sizes result = sizes(key, rank);
        for (int64_t i = 0; i < rank && find(key); ++i) {
            require(result[i] >= 1, "{}[{}] ({}) must be at least 1", key, i, result[i]);
        }
        return result;
    }

private:
    const Json& object_;
};

void read_activation(const Fields& problem, Epilogue& epilogue) {
    const Json* value = problem.find("activation");
    if (value && value->is_object()) {
        const Fields fields(*value, "activation", std::array{"kind", "slope", "min", "max"});
        fields.demand("kind");
        epilogue.activation = fields.choice<Activation>("kind");
        for (const auto& [key, kind] : {std::pair{"slope", Activation::kLeakyRelu},
                                        {"min", Activation::kClamp},
                                        {"max", Activation::kClamp}}) {
            require(!fields.find(key) || epilogue.activation == kind, "{} does not apply to {}",
                    key, name_of(epilogue.activation));
        }
        epilogue.slope = fields.real("slope", 0.01F);
        epilogue.clamp_min = fields.real("min", -kInfinity);
        epilogue.clamp_max = fields.real("max", kInfinity);
    } else {
        epilogue.activation = problem.choice<Activation>("activation");
        epilogue.slope = 0.01F;
        epilogue.clamp_max = 6;
    }
}

void read_operands(const Json& object, ProblemDesc& desc) {
    expect(object.is_object(), "operands", object, "be an object keyed by role");
    ByRole<bool> seen{};
    for (const auto& item : object.items()) {
        const Role role = parse_name<Role>(item.key(), "a role in operands");
        require(!std::exchange(seen[role], true), "operand {} is described twice", name_of(role));
        const Fields fields(item.value(), fmt::format("operands.{}", name_of(role)),
                            std::array{"dtype", "layout", "strides"});
        desc.operands[role] = {fields.choice<DType>("dtype"), fields.choice<Layout>("layout"),
                               fields.list("strides")};
    }
}

ProblemDesc read_desc(const Fields& fields) {
    ProblemDesc desc;
    desc.op = fields.choice<Op>("op");
    desc.direction = fields.choice<Direction>("direction");
    desc.dtype = fields.choice<DType>("dtype");
    desc.layout = fields.choice<Layout>("layout");

    fields.demand("input");
    const std::vector<int64_t> input = fields.list("input");
    expect(input.size() >= 3 && input.size() <= 5, "input", *fields.find("input"),
           "hold the batch, the channels and 1 to 3 spatial sizes");
    desc.rank = std::ssize(input) - 2;
    desc.batch = input[0];
    desc.in_channels = input[1];
    std::copy(input.begin() + 2, input.end(), desc.input.begin());

    if (desc.is_conv()) fields.demand("out_channels");
    fields.demand(desc.is_adaptive() ? "output_size" : "kernel");
    desc.out_channels = fields.nonzero("out_channels");
    desc.groups = fields.nonzero("groups");
    desc.output_size = fields.positive_sizes("output_size", desc.rank);
    desc.kernel = fields.positive_sizes("kernel", desc.rank);
    desc.stride = fields.positive_sizes("stride", desc.rank);
    desc.dilation = fields.positive_sizes("dilation", desc.rank);
    desc.pad = fields.sizes("pad", desc.rank);
    if (fields.find("pad_end")) desc.pad_end = fields.sizes("pad_end", desc.rank);
    desc.output_padding = fields.sizes("output_padding", desc.rank);
    desc.pad_mode = fields.choice<PadMode>("pad_mode");
    desc.ceil_mode = fields.flag("ceil_mode");
    desc.exclude_pad = !fields.flag("count_include_pad", true);
    desc.divisor = fields.nonzero("divisor");

    desc.indices = fields.flag("indices");
    desc.bias = fields.flag("bias");
    desc.addend = fields.flag("addend");
    desc.epilogue.alpha = fields.real("alpha", 1);
    desc.epilogue.beta = fields.real("beta", 1);
    read_activation(fields, desc.epilogue);
    if (const Json* operands = fields.find("operands")) read_operands(*operands, desc);
    return desc;
}

std::vector<int64_t> visible_shape(const ResolvedProblem& resolved, Role role) {
    std::vector<int64_t> shape;
    for (const int i : resolved.desc.visible_dims(role)) {
        shape.push_back(resolved.operands[role].dims[i]);
    }
    return shape;
}

// The double that prints as the float does: 0.1, not 0.10000000149.
double shortest(float value) {
    const std::string text = fmt::format("{}", value);
    double result = value;
    std::from_chars(text.data(), text.data() + text.size(), result);
    return result;
}

Json activation_json(const Epilogue& epilogue) {
    Json object;
    object["kind"] = name_of(epilogue.activation);
    if (epilogue.activation == Activation::kLeakyRelu) {
        object["slope"] = shortest(epilogue.slope);
    } else if (epilogue.activation == Activation::kClamp) {
        if (std::isfinite(epilogue.clamp_min)) object["min"] = shortest(epilogue.clamp_min);
        if (std::isfinite(epilogue.clamp_max)) object["max"] = shortest(epilogue.clamp_max);
    } else {
        return name_of(epilogue.activation);
    }
    return object;
}

Json operands_json(const ProblemDesc& desc) {
    Json object = Json::object();
    for (int i = 0; i < kRoleCount; ++i) {
        const auto role = static_cast<Role>(i);
        const OperandDesc& given = desc.operands[role];
        if (given.dtype != DType::kDefault) object[name_of(role)]["dtype"] = name_of(given.dtype);
        if (given.layout != Layout::kDefault) {
            object[name_of(role)]["layout"] = name_of(given.layout);
        }
        if (!given.strides.empty()) object[name_of(role)]["strides"] = given.strides;
    }
    return object;
}

}  // namespace

int64_t to_integer(const Json& value, std::string_view key) {
    // Spreadsheets and data frames write 3 as 3.0.
    const double number = value.is_number() ? value.get<double>() : 0.5;
    expect(number == std::floor(number), key, value, "be a whole number");
    expect(std::abs(number) < 0x1p63, key, value, "fit 64 bits");
    return value.get<int64_t>();
}

Json parse_json(std::string_view text) {
    require(text.size() <= kMaxBytes, "the JSON has {} bytes, over the limit of {}", text.size(),
            kMaxBytes);
    std::vector<std::set<std::string>> keys;
    const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
        const bool opens_object = event == Json::parse_event_t::object_start;
        require(depth < kMaxNesting || (!opens_object && event != Json::parse_event_t::array_start),
                "the JSON is nested more than {} deep", kMaxNesting);
        if (opens_object) keys.emplace_back();
        if (event == Json::parse_event_t::object_end) keys.pop_back();
        if (event == Json::parse_event_t::key) {
            const auto& key = parsed.get_ref<const std::string&>();
            if (!keys.back().insert(key).second) {
                fail(Status::kInvalid, "key \"{}\" is given twice", excerpt(key));
            }
            require(keys.back().size() <= kMaxKeys, "an object has over {} keys", kMaxKeys);
        }
        return true;
    };
    try {
        return Json::parse(text, watch);
    } catch (const Json::exception& error) {
        const std::string_view message = error.what();
        fail(Status::kInvalid, "not valid JSON: {}", message.substr(message.find(' ') + 1, 300));
    }
}

ResolvedProblem resolve_json(const Json& object) {
    const Fields fields(object, "the problem", kProblemKeys);
    ResolvedProblem resolved(read_desc(fields));
    const std::vector<int64_t> stated = fields.list("output");
    const std::vector<int64_t> computed = visible_shape(resolved, Role::kOutput);
    if (!stated.empty() && stated != computed) {
        fail(Status::kInvalid, "output ({}) must equal the computed shape ([{}])",
             quoted(*fields.find("output")), fmt::join(computed, ","));
    }
    return resolved;
}

Json to_json(const ResolvedProblem& resolved) {
    const ProblemDesc& desc = resolved.desc;
    const auto spatial = [&](const Sizes& sizes) {
        return std::vector(sizes.begin(), sizes.begin() + desc.rank);
    };
    Json object;
    object["op"] = name_of(desc.op);
    object["direction"] = name_of(desc.direction);
    object["dtype"] = name_of(desc.dtype);
    object["layout"] = name_of(desc.layout);
    object["input"] = visible_shape(resolved, Role::kInput);
    if (desc.is_conv()) {
        object["out_channels"] = desc.out_channels;
        object["groups"] = desc.groups;
    }
    if (desc.is_adaptive()) {
        object["output_size"] = spatial(desc.output_size);
    } else {
        object["kernel"] = spatial(desc.kernel);
        object["stride"] = spatial(desc.stride);
        object["dilation"] = spatial(desc.dilation);
        object["pad"] = spatial(desc.pad);
        object["pad_end"] = spatial(desc.pad_end.value_or(desc.pad));
        if (!desc.is_conv()) object["ceil_mode"] = desc.ceil_mode;
    }
    if (desc.op == Op::kConvTranspose) object["output_padding"] = spatial(desc.output_padding);
    if (desc.op == Op::kAvgPool) object["count_include_pad"] = !desc.exclude_pad;
    if (desc.divisor != 0) object["divisor"] = desc.divisor;
    if (desc.is_max_pool()) object["indices"] = desc.indices;
    if (desc.is_conv()) object["bias"] = desc.bias;
    object["addend"] = desc.addend;
    object["alpha"] = shortest(desc.epilogue.alpha);
    object["beta"] = shortest(desc.epilogue.beta);
    object["activation"] = activation_json(desc.epilogue);
    if (Json operands = operands_json(desc); !operands.empty()) object["operands"] = operands;
    object["output"] = visible_shape(resolved, Role::kOutput);
    return object;
}

}  // namespace convops::core

#include "core/tuning/record.hpp"

#include "core/base/json.hpp"
#include "core/problem/names.hpp"
#include "core/problem/problem_json.hpp"

namespace convops::core {
namespace {

constexpr int kFormat = 1;

// Keys live in memory only, so they may hold raw bytes.
template <class... Values>
void append(std::string& key, const Values&... values) {
    (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

Json options_json(const Options& options) {
    Json object;
    object["threads"] = options.threads;
    object["math"] = kMathNames[options.math];
    object["weights"] = kWeightsNames[options.packed_weights ? 1 : 0];
    object["alignment"] = options.alignment;
    if (options.workspace_limit) object["workspace_limit"] = *options.workspace_limit;
    return object;
}

int64_t integer_at(const Json& object, const char* key, int64_t least, int64_t most = INT64_MAX) {
    const int64_t number = to_integer(object.at(key), key);
    require(number >= least && number <= most, "{} is out of range", key);
    return number;
}

Options options_from_json(const Json& object) {
    Options options;
    options.threads = integer_at(object, "threads", 1, kMaxThreads);
    options.math =
        static_cast<int64_t>(find_name(object.at("math").get<std::string>(), kMathNames, "math"));
    options.packed_weights =
        find_name(object.at("weights").get<std::string>(), kWeightsNames, "weights") == 1;
    options.alignment = integer_at(object, "alignment", 1, kDefaultAlignment);
    if (object.contains("workspace_limit")) {
        options.workspace_limit = integer_at(object, "workspace_limit", 0);
    }
    // An option from a later release makes this a record of some other request.
    require(object.size() == options_json(options).size(), "an option is unknown");
    return options;
}

double octaves(int64_t a, int64_t b) {
    return std::abs(std::log2((static_cast<double>(a) + 1) / (static_cast<double>(b) + 1)));
}

}  // namespace

bool is_record_of_any_release(std::string_view line) {
    return line.find("\"format\"") != std::string_view::npos && Json::accept(line);
}

bool starts_like_record(std::string_view line) {
    for (const std::string_view token : {"{", "\"format\"", ":"}) {
        if (token.starts_with(line)) return true;  // it was cut short here
        if (!line.starts_with(token)) return false;
        line.remove_prefix(std::min(line.find_first_not_of(' ', token.size()), line.size()));
    }
    return line.empty() || (line[0] >= '0' && line[0] <= '9');
}

RecordPtr parse_record(std::string_view line) {
    if (!line.starts_with('{')) return nullptr;  // without the cost of an exception
    try {
        const Json object = parse_json(line);
        if (object.at("format") != kFormat || !(object.at("ms").get<double>() >= 0)) return nullptr;
        return std::make_shared<const Record>(Record{
            .line = std::string(line),
            .model = object.at("device"),
            .isa = object.at("isa"),
            .problem = resolve_json(object.at("problem")).problem,
            .options = options_from_json(object.at("options")),
            .instance = object.at("instance"),
            .ms = object.at("ms"),
        });
    } catch (const Failure&) {
        return nullptr;
    } catch (const Json::exception&) {
        return nullptr;
    }
}

RecordPtr make_record(const DeviceInfo& device, const ResolvedProblem& resolved,
                      const Options& options, const std::string& instance, double seconds) {
    Json object;
    object["format"] = kFormat;
    object["device"] = device.model;
    object["isa"] = device.isa;
    object["problem"] = to_json(resolved);
    object["options"] = options_json(options);
    object["instance"] = instance;
    object["ms"] = std::round(seconds * 1e9) / 1e6;
    RecordPtr record = parse_record(object.dump());
    if (!record) fail(Status::kInternalError, "a new record does not parse: {}", object.dump());
    return record;
}

std::string layer_key(std::string_view model, std::string_view isa, const Problem& problem,
                      const Options& options) {
    std::string key(model);
    key.append("\n").append(isa).append("\n");
    append(key, problem.kind, problem.dtype(), problem.groups, problem.x.channels(),
           problem.y.channels(), problem.x.is_channels_last(), problem.y.is_channels_last(),
           options.math);
    for (const Axis& axis : problem.axes) append(key, axis.kernel, axis.stride, axis.dilation);
    return key;
}

std::string variant_key(const Problem& problem, const Options& options) {
    std::string key;
    for (const Axis& axis : problem.axes) append(key, axis.pad, axis.pad_end, axis.adaptive);
    for (const Slot& slot : kSlots) {
        const Tensor& tensor = problem.*slot.tensor;
        append(key, tensor.present());
        if (tensor.present()) append(key, tensor.dtype, tensor.dims, tensor.strides);
    }
    const Epilogue& epilogue = problem.epilogue;
    append(key, epilogue.alpha, epilogue.beta, epilogue.activation, epilogue.slope,
           epilogue.clamp_min, epilogue.clamp_max, problem.bias_sums_x, problem.count_pad,
           problem.padding, problem.divisor, problem.power, problem.is_norm, options.threads,
           options.packed_weights, options.alignment, options.workspace_limit.value_or(-1));
    return key;
}

double distance(const Record& record, const Problem& problem, const Options& options) {
    const Problem& other = record.problem;
    return octaves(other.batch(), problem.batch()) +
           octaves(other.x.plane_size(), problem.x.plane_size()) +
           octaves(record.options.threads, options.threads) +
           (record.options.packed_weights == options.packed_weights ? 0 : 0.25) +
           (other.has_epilogue() == problem.has_epilogue() ? 0 : 0.125);
}

}  // namespace convops::core

// From the command line's sources and overrides to layers.
#include <fmt/format.h>

#include <filesystem>

#include "problems/layer_case.hpp"
#include "problems/sources.hpp"

namespace profiler {
namespace {

constexpr size_t kMaxLayers = 1'000'000;
constexpr double kMaxCount = 1e15;

// A flag's fault is the command line's, and not that of the first problem that it meets.
Json checked_name(const std::string& key, const std::string& text) {
    readers::Cells probe = {{"input", "1x1x1"}, {"out_channels", "1"}, {"kernel", "1"}};
    if (key == "op" && text.starts_with("adaptive")) {
        throw BadInput("benchdnn descriptors have no adaptive pooling");
    }
    probe[key] = text;
    try {
        return Json::parse(convops::Problem(readers::problem_json(probe)).json())[key];
    } catch (const convops::Error& error) {
        throw BadInput(fmt::format("--{}", error.what()));
    }
}

int64_t read_count(const Json& given) {
    const auto count = given.find("count");
    if (count == given.end() || count->is_null()) return 1;
    const double number = count->is_number() ? count->get<double>() : -1;
    if (number < 0 || number > kMaxCount || number != std::floor(number)) {
        const std::string text = count->is_string() ? count->get<std::string>() : count->dump();
        throw BadInput(fmt::format("count ({}) must be a whole number from 0", excerpt(text)));
    }
    return static_cast<int64_t>(number);
}

class Loader {
public:
    explicit Loader(const Settings& settings) : settings_(settings) {
        for (const auto& [key, text] : settings.overrides) {
            overrides_[key] = checked_name(key, text);
        }
    }

    std::vector<LayerCase> load() {
        // Alone, --op says what benchdnn descriptors are.
        const bool op_is_alone = settings_.shape.size() == 1 && settings_.shape.contains("op");
        const bool has_shape = settings_.shape.contains("input");
        if (!has_shape && !op_is_alone && !settings_.shape.empty()) {
            throw BadInput(
                "the flags of a shape need --input as well; of the problems in a file, "
                "only --dtype, --layout, --direction and --batch can be changed");
        }
        for (const std::string& argument : settings_.sources) read(read_source(argument));
        if (op_is_alone && !op_was_asked_) {
            throw BadInput("--op needs --input, or benchdnn descriptors to apply to");
        }
        if (has_shape) add("shape", {.json = readers::problem_json(settings_.shape)});
        if (layers_.empty() && rejected_count() > 0) throw BadInput("no problem is left");
        if (layers_.empty()) {
            throw BadInput(fmt::format(
                "no problem was given: name a file, a suite ({}), or a shape with --input",
                suite_names()));
        }
        return std::move(layers_);
    }

private:
    // A fault that already names its place.
    struct Placed : BadInput {
        using BadInput::BadInput;
    };

    void reject_at(const std::string& source, int64_t line, const std::string& cause) const {
        const std::string place = line == 0 ? "" : fmt::format("{}:{}: ", source, line);
        if (!settings_.keep_going) throw Placed(place + cause);
        reject(settings_, place + cause);
    }

    void read(Source source) {
        const std::string& label = source.label;
        const auto seen = [&] { return std::ssize(layers_) + rejected_count(); };
        const int64_t seen_before = seen();
        const readers::Sink sink{
            .take = [&](const readers::Entry& entry) { add(label, entry); },
            .reject = [&](int64_t line, const std::string& why) { reject_at(label, line, why); },
            .note = [&](const std::string& note) { warn(label + ": " + note); },
            .op = [&]() -> std::string {
                op_was_asked_ = true;
                if (!settings_.shape.contains("op")) return "";
                return checked_name("op", settings_.shape.at("op"));
            }};
        try {
            readers::read_problems(std::move(source.bytes), sink);
        } catch (const Placed&) {
            throw;
        } catch (const BadInput& fault) {
            reject(settings_, fmt::format("{}: {}", label, fault.what()));
        }
        if (seen() == seen_before) reject(settings_, label + " holds no problem");
    }

    void add(const std::string& source, const readers::Entry& entry) {
        if (layers_.size() == kMaxLayers) {
            throw Placed(fmt::format("{} passes the limit of {} problems", source, kMaxLayers));
        }
        const std::string stem = std::filesystem::path(source).stem();
        const std::string name = fmt::format("{}.{}", stem, numbers_[stem]++);
        try {
            layers_.push_back(make_layer(name, source, entry));
        } catch (const Json::parse_error& error) {
            const std::string_view read = std::string_view(entry.json).substr(0, error.byte - 1);
            const std::string_view message = error.what();
            reject_at(
                source, entry.line + std::ranges::count(read, '\n'),
                fmt::format("not valid JSON: {:.200}", message.substr(message.find(": ") + 2)));
        } catch (const Json::out_of_range&) {
            reject_at(source, entry.line, "a number is too large");
        } catch (const std::runtime_error& error) {
            reject_at(source, entry.line, error.what());
        }
        if (!entry.plan_flags.empty() && settings_.against.empty() && logs_.insert(source).second) {
            warn(source + ": the log's --threads, --math and --weights hold, unless given here");
        }
    }

    LayerCase make_layer(const std::string& default_name, const std::string& source,
                         const readers::Entry& entry) const {
        const Json given = Json::parse(entry.json);
        LayerCase layer{default_name, source, 1, convops::Problem(entry.json),
                        settings_.plan_options(entry.plan_flags)};
        if (const auto name = given.find("name"); name != given.end() && !name->is_null()) {
            layer.name = name->is_string() ? name->get<std::string>() : name->dump();
        }
        layer.count = entry.repeats > 1 ? entry.repeats : read_count(given);
        if (settings_.batch || !overrides_.empty()) {
            layer.problem = convops::Problem(overridden(layer.full()).dump());
        }
        return layer;
    }

    Json overridden(Json problem) const {
        problem.erase("output");
        if (settings_.batch) problem["input"][0] = *settings_.batch;
        problem.update(overrides_);
        if (problem["direction"] != "fwd") problem.erase("activation");
        if (!problem.contains("operands")) return problem;
        for (const auto& [role, operand] : problem["operands"].items()) {
            const bool is_f32_bias = role.ends_with("bias") && operand.value("dtype", "") == "f32";
            if (overrides_.contains("dtype") && !is_f32_bias) operand.erase("dtype");
            if (overrides_.contains("layout")) {
                operand.erase("layout");
                operand.erase("strides");
            }
        }
        return problem;
    }

    const Settings& settings_;
    Json overrides_ = Json::object();
    std::vector<LayerCase> layers_;
    std::map<std::string, int64_t> numbers_;  // for the next problem of each source
    std::set<std::string> logs_;
    bool op_was_asked_ = false;
};

}  // namespace

std::vector<LayerCase> load_layers(const Settings& settings) { return Loader(settings).load(); }

}  // namespace profiler

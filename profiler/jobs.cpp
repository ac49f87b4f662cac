#include "jobs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "problem_text.hpp"

namespace profiler {
namespace {

constexpr size_t kMaxFileBytes = size_t{256} << 20;

const std::map<std::string, std::string>& suites() {
    static const std::map<std::string, std::string> bundled = {
#include "suites.inc"
    };
    return bundled;
}

std::string read_stream(std::istream& stream, const std::string& source) {
    std::string bytes;
    std::array<char, 1 << 16> chunk{};
    while (stream.read(chunk.data(), chunk.size()).gcount() > 0) {
        bytes.append(chunk.data(), stream.gcount());
        if (bytes.size() > kMaxFileBytes) {
            throw BadInput(fmt::format("{} is over the limit of {} bytes", source, kMaxFileBytes));
        }
    }
    if (stream.bad()) throw BadInput(fmt::format("cannot read {}", source));
    return bytes;
}

// A source's label and its bytes. A file takes precedence over a suite of the same name.
std::pair<std::string, std::string> read_source(const std::string& source) {
    if (source == "-") return {"stdin", read_stream(std::cin, "stdin")};
    std::error_code error;
    const bool is_folder = std::filesystem::is_directory(source, error);
    if (!is_folder && std::filesystem::exists(source, error)) {
        std::ifstream file(source, std::ios::binary);
        if (!file) {
            throw BadInput(
                fmt::format("cannot read {}: {}", source, std::generic_category().message(errno)));
        }
        return {source, read_stream(file, source)};
    }
    if (const auto suite = suites().find(source); suite != suites().end()) return *suite;
    const size_t first = source.find_first_not_of(" \t\r\n");
    if (first != std::string::npos && (source[first] == '{' || source[first] == '[')) {
        return {"inline", source};
    }
    throw BadInput(fmt::format("{} is {}, nor a bundled suite ({})", source,
                               is_folder ? "a folder, not a file" : "not a file",
                               fmt::join(suite_names(), ", ")));
}

// "3", "3x3" or "3,3" as a list of numbers.
Json parse_sizes(const std::string& key, const std::string& text) {
    Json sizes = Json::array();
    const char* end = text.data() + text.size();
    for (const char* at = text.data();; ++at) {
        int64_t size = 0;
        const auto [stop, error] = std::from_chars(at, end, size);
        if (error != std::errc{} || (stop != end && *stop != 'x' && *stop != 'X' && *stop != ',')) {
            std::string flag = key;
            std::ranges::replace(flag, '_', '-');
            throw BadInput(fmt::format("--{} ({}) must be whole numbers, such as 3 or 1x64x56x56",
                                       flag, text));
        }
        sizes.push_back(size);
        if (stop == end) return sizes;
        at = stop;
    }
}

std::string shape_json(const std::map<std::string, std::string>& flags) {
    if (!flags.contains("input")) throw BadInput("the flags of a shape need --input as well");
    constexpr std::array kLists = {"input", "kernel",  "stride",      "dilation",
                                   "pad",   "pad_end", "output_size", "output_padding"};
    Json object;
    for (const auto& [key, text] : flags) {
        const Json literal = Json::parse(text, nullptr, false);
        if (std::ranges::find(kLists, key) != kLists.end()) {
            object[key] = parse_sizes(key, text);
        } else {
            object[key] = literal.is_discarded() || key == "name" ? Json(text) : literal;
        }
    }
    return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void apply_overrides(const Settings& settings, Json& problem) {
    problem.erase("output");
    if (settings.batch) problem["input"][0] = *settings.batch;
    for (const auto& [key, value] : settings.overrides) problem[key] = value;
    if (!problem.contains("operands")) return;
    for (const auto& [role, operand] : problem["operands"].items()) {
        const bool is_f32_bias = role.ends_with("bias") && operand.value("dtype", "") == "f32";
        if (settings.overrides.contains("dtype") && !is_f32_bias) operand.erase("dtype");
        if (settings.overrides.contains("layout")) {
            operand.erase("layout");
            operand.erase("strides");
        }
    }
}

Job make_job(const Settings& settings, const std::string& source, size_t index,
             const std::string& json) {
    Job job{fmt::format("{}.{}", source, index), source, 1, convops::Problem(json)};
    const Json given = Json::parse(json);
    if (const Json name = given.value("name", Json()); !name.is_null()) {
        job.name = name.is_string() ? name.get<std::string>() : name.dump();
    }
    if (const Json count = given.value("count", Json()); !count.is_null()) {
        const double number = count.is_number() ? count.get<double>() : -1;
        if (number < 0 || number > 1e15 || number != std::floor(number)) {
            throw BadInput(fmt::format("count ({}) must be a whole number from 0", count.dump()));
        }
        job.count = count;
    }
    if (settings.batch || !settings.overrides.empty()) {
        Json problem = job.full();
        apply_overrides(settings, problem);
        job.problem =
            convops::Problem(problem.dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    return job;
}

std::string joined_sizes(const Json& sizes) {
    const std::vector<int64_t> values = sizes;
    const bool alike = std::ranges::count(values, values.front()) == std::ssize(values);
    return alike ? std::to_string(values.front()) : fmt::format("{}", fmt::join(values, "x"));
}

}  // namespace

double Job::flops() const {
    const convops_operand_info weights = problem.operand(CONVOPS_WEIGHTS);
    if (weights.rank == 0) return 0;
    const bool transposed = full()["op"] == "conv_transpose";
    const convops_operand_info windows =
        problem.operand(transposed ? CONVOPS_INPUT : CONVOPS_OUTPUT);
    double total = 2;
    for (int i = 0; i < weights.rank; ++i) {
        total *= static_cast<double>(weights.dims[i]) *
                 static_cast<double>(i == 1 ? 1 : windows.dims[i]);
    }
    return total;
}

std::string Job::summary() const {
    const Json p = full();
    std::string text = fmt::format("{} {}", p["op"].get<std::string>(),
                                   fmt::join(p["input"].get<std::vector<int64_t>>(), "x"));
    if (p.contains("out_channels")) text += " -> " + p["out_channels"].dump();
    if (p.contains("output_size")) return text + " -> " + joined_sizes(p["output_size"]);
    text += " k" + joined_sizes(p["kernel"]);
    if (joined_sizes(p["stride"]) != "1") text += " s" + joined_sizes(p["stride"]);
    if (joined_sizes(p["dilation"]) != "1") text += " d" + joined_sizes(p["dilation"]);
    if (p.value("groups", int64_t{1}) != 1) text += " g" + p["groups"].dump();
    return text;
}

std::vector<Job> load_jobs(const Settings& settings) {
    std::vector<Job> jobs;
    const auto add = [&](const std::string& source, const std::string& place, size_t index,
                         const std::string& json) {
        try {
            jobs.push_back(make_job(settings, source, index, json));
        } catch (const std::runtime_error& error) {
            throw BadInput(place + error.what());
        }
    };
    size_t inline_count = 0;
    for (const std::string& given : settings.sources) {
        auto [source, bytes] = read_source(given);
        const std::vector<ProblemText> texts = split_problems(std::move(bytes), source);
        if (texts.empty()) throw BadInput(fmt::format("{} holds no problem", source));
        for (size_t i = 0; i < texts.size(); ++i) {
            add(source, fmt::format("{}:{}: ", source, texts[i].line),
                source == "inline" ? inline_count++ : i, texts[i].json);
        }
    }
    if (!settings.shape.empty()) add("shape", "", 0, shape_json(settings.shape));
    if (jobs.empty()) {
        throw BadInput(
            fmt::format("no problem was given: name a file, a suite ({}), or a shape with --input",
                        fmt::join(suite_names(), ", ")));
    }
    return jobs;
}

std::vector<std::string> suite_names() {
    std::vector<std::string> names;
    for (const auto& [name, text] : suites()) names.push_back(name);
    return names;
}

}  // namespace profiler

// The command line of convops-profiler.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "commands.hpp"
#include "progress.hpp"

namespace profiler {
namespace {

constexpr const char* kExamples = R"(
Examples:
  convops-profiler tune resnet50 --layout channels_last
  convops-profiler tune --op conv --input 1x64x56x56 --out-channels 64 --kernel 3 --pad 1
  convops-profiler bench resnet50 vgg16 --direction bwd_weight --against onednn
  convops-profiler verify layers.jsonl --dtype bf16
  convops-profiler list '{"op": "max_pool", "input": [1, 64, 112, 112], "kernel": 2}'
  convops-profiler db merge node1.jsonl node2.jsonl

Exit status: 0 on success, 1 for a wrong result or a failed run, 2 for bad input.)";

std::string flag_for(std::string key) {
    std::ranges::replace(key, '_', '-');
    return "--" + key;
}

void add_key(CLI::App& command, std::map<std::string, std::string>& values, const char* key,
             const char* type, const char* help, const char* group) {
    command
        .add_option_function<std::string>(
            flag_for(key), [&values, key](const std::string& text) { values[key] = text; }, help)
        ->type_name(type)
        ->group(group);
}

void add_shape_flags(CLI::App& command, Settings& settings) {
    constexpr const char* kGroup = "One shape (SIZES is 3, or 3x5 for each dimension)";
    const auto add = [&](const char* key, const char* type, const char* help) {
        add_key(command, settings.shape, key, type, help, kGroup);
    };
    add("op", "NAME",
        "conv (the default), conv_transpose, [adaptive_]max_pool or [adaptive_]avg_pool");
    add("input", "NxCxHxW", "The batch, the channels and 1 to 3 spatial sizes");
    add("out_channels", "N", "Output channels, over all groups");
    add("kernel", "SIZES", "The window");
    add("groups", "N", "Default 1");
    add("stride", "SIZES", "Default 1, or the kernel for pooling");
    add("dilation", "SIZES", "Default 1");
    add("pad", "SIZES", "Default 0");
    add("pad_end", "SIZES", "Default: as --pad");
    add("pad_mode", "NAME", "explicit, same_upper or same_lower");
    add("output_padding", "SIZES", "Transposed convolution");
    add("output_size", "SIZES", "Adaptive pooling");
    add("divisor", "N", "Average pooling: divide by this");
    add("count_include_pad", "BOOL", "Average pooling; default true");
    add("activation", "NAME",
        "relu, clamp, leaky_relu, gelu, gelu_tanh, silu, hardswish or sigmoid");
    add("alpha", "X", "Scales the sum");
    add("beta", "X", "Scales the addend");
    add("name", "TEXT", "A label");
    for (const auto& [key, help] : {std::pair{"bias", "Add a bias, or compute its gradient"},
                                    std::pair{"addend", "Add a tensor of the result's shape"},
                                    std::pair{"indices", "Max pooling: write the indices too"},
                                    std::pair{"ceil_mode", "Pooling: round the output size up"}}) {
        command
            .add_flag_callback(
                flag_for(key), [&settings, name = key] { settings.shape[name] = "true"; }, help)
            ->group(kGroup);
    }
}

// CLI11 would read 010 as octal, and wrap a number that is too large.
CLI::Option* add_count(CLI::App& command, const std::string& flag, int64_t least, int64_t most,
                       const std::function<void(int64_t)>& set, const char* help) {
    const auto parse = [=](const std::string& text) {
        int64_t value = 0;
        const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        if (error != std::errc{} || stop != text.data() + text.size() || value < least ||
            value > most) {
            throw BadInput(fmt::format("{} ({}) must be a whole number from {}{}", flag, text,
                                       least,
                                       most == INT64_MAX ? "" : fmt::format(" to {}", most)));
        }
        set(value);
    };
    return command.add_option_function<std::string>(flag, parse, help)->type_name("N");
}

// `set` receives the position of the name that was given.
void add_choice(CLI::App& command, const std::string& flag, const std::vector<std::string>& names,
                const std::function<void(int64_t)>& set, const char* help) {
    const auto parse = [=](const std::string& text) {
        const auto found = std::ranges::find(names, CLI::detail::to_lower(text));
        if (found == names.end()) {
            throw BadInput(
                fmt::format("{} ({}) must be one of {}", flag, text, fmt::join(names, ", ")));
        }
        set(found - names.begin());
    };
    command.add_option_function<std::string>(flag, parse, help)
        ->type_name(fmt::format("{}", fmt::join(names, "|")));
}

void add_common_flags(CLI::App& command, Settings& s) {
    command
        .add_option_function<std::string>(
            "--device", [&s](const std::string& name) { s.device = CLI::detail::to_lower(name); },
            "cpu, cuda[:N] or hip[:N]; default: a GPU if there is one")
        ->type_name("NAME");
    command
        .add_option("--db", s.db, "The tuning db; default: $CONVOPS_DB, or one in the cache folder")
        ->type_name("FILE");
    auto* csv = command.add_flag_callback("--csv", [&s] { s.format = Format::kCsv; }, "Print CSV");
    command
        .add_flag_callback(
            "--json", [&s] { s.format = Format::kJson; }, "Print one JSON object per line")
        ->excludes(csv);
}

void add_problem_flags(CLI::App& command, Settings& s) {
    // As a positional option, CLI11 would split inline JSON that is in brackets. So the problems
    // are whatever it leaves over.
    command.allow_extras();
    command.footer(fmt::format(
        "\nPROBLEMS, anywhere among the options, are files, - for standard input, inline JSON,\n"
        "or suites: {}\n{}",
        fmt::join(suite_names(), ", "), kExamples));
    add_common_flags(command, s);
    command.add_option("--instance", s.instance, "Only instances whose name or variant matches")
        ->type_name("GLOB");
    add_count(
        command, "--threads", 1, 4096, [&s](int64_t n) { s.threads = n; },
        "CPU threads; default: all");
    add_choice(
        command, "--math", {"strict", "winograd", "tf32", "fast"}, [&s](int64_t i) { s.math = i; },
        "What may be traded for speed; default strict");
    add_choice(
        command, "--weights", {"packed", "plain"}, [&s](int64_t i) { s.packed_weights = i == 0; },
        "Whether weights are packed beforehand; default packed");
    add_count(
        command, "--workspace-limit", 0, INT64_MAX, [&s](int64_t n) { s.workspace_limit = n; },
        "In bytes");
    add_count(
        command, "--alignment", 1, 256, [&s](int64_t n) { s.alignment = n; },
        "GPU: the operands' alignment in bytes; default 16");

    constexpr const char* kGroup = "Overrides for every problem";
    add_key(command, s.overrides, "dtype", "NAME", "f32, f16 or bf16", kGroup);
    add_key(command, s.overrides, "layout", "NAME", "channels_first or channels_last", kGroup);
    add_key(command, s.overrides, "direction", "NAME", "fwd, bwd_data or bwd_weight", kGroup);
    add_count(
        command, "--batch", 0, INT64_MAX, [&s](int64_t n) { s.batch = n; }, "The batch size")
        ->group(kGroup);
    add_shape_flags(command, s);
}

void take_sources(const CLI::App& command, Settings& settings) {
    bool flags_ended = false;
    for (const std::string& argument : command.remaining()) {
        if (!flags_ended && argument == "--") {
            flags_ended = true;
        } else if (!flags_ended && argument.starts_with('-') && argument != "-") {
            throw BadInput(fmt::format("{} is not an option of {} (see --help)", argument,
                                       command.get_name()));
        } else {
            settings.sources.push_back(argument);
        }
    }
}

ExitStatus run(int argc, char** argv) {
    Settings settings;
    ExitStatus (*chosen)(const Settings&) = nullptr;
    CLI::App app("Finds, checks and times the fastest libconvops kernel for each of your layers.",
                 "convops-profiler");
    app.set_version_flag("--version", convops_version());
    app.footer(kExamples);
    app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    app.require_subcommand(0, 1);

    const auto add_command = [&](CLI::App& parent, const char* name, const char* help,
                                 ExitStatus (*command)(const Settings&)) -> CLI::App& {
        CLI::App& added = *parent.add_subcommand(name, help);
        added.callback([&, command] {
            chosen = command;
            take_sources(added, settings);
        });
        (&parent == &app ? add_problem_flags : add_common_flags)(added, settings);
        return added;
    };
    CLI::App& tuner = add_command(
        app, "tune", "Verify and time every instance that applies, and store the winner", tune);
    tuner.add_option("--time-budget", settings.time_budget, "For each problem; default: no limit")
        ->type_name("SECONDS")
        ->check(CLI::NonNegativeNumber.description(""));
    tuner.add_flag("--all", settings.all_candidates, "Show every candidate in the table");

    CLI::App& bencher = add_command(app, "bench", "Time what the library would choose now", bench);
    add_choice(
        bencher, "--against", {"onednn", "cudnn"},
        [&](int64_t i) { settings.against = i == 0 ? "onednn" : "cudnn"; }, "Race a peer library");
    add_count(
        bencher, "--rounds", 1, 10000, [&](int64_t n) { settings.rounds = static_cast<int>(n); },
        "Timings of each side; default 9");

    add_command(app, "verify", "Check every instance that applies against the reference", verify);
    add_command(app, "show", "Print each problem in full, with its output shape", show);
    add_command(app, "list", "List the catalog, or say why each instance refuses a problem", list);

    CLI::App& db = *app.add_subcommand("db", "Show, merge or prune the tuning db");
    db.require_subcommand(1);
    add_command(db, "show", "Print the records", db_show);
    add_command(db, "merge", "Add the records of other db files; the faster of two stays", db_merge)
        .add_option("FILES", settings.sources, "Tuning dbs")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->required();
    add_command(db, "prune", "Remove this device's records whose instance no longer applies",
                db_prune);

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return ExitStatus::kOk;
    } catch (const CLI::ParseError& error) {
        throw BadInput(fmt::format("{} (see --help)", error.what()));
    }
    if (!chosen) throw BadInput("a command is needed\n\n" + app.help());
    return chosen(settings);
}

ExitStatus report_failure(const std::exception& error) {
    show_progress("");
    warn(error.what());
    if (const auto* refusal = dynamic_cast<const convops::Error*>(&error)) {
        const convops_status status = refusal->status();
        if (status == CONVOPS_INVALID || status == CONVOPS_UNSUPPORTED ||
            status == CONVOPS_NO_DEVICE) {
            return ExitStatus::kBadInput;
        }
    }
    return dynamic_cast<const BadInput*>(&error) ? ExitStatus::kBadInput : ExitStatus::kFailed;
}

}  // namespace
}  // namespace profiler

int main(int argc, char** argv) {
    try {
        return static_cast<int>(profiler::run(argc, argv));
    } catch (const std::exception& error) {
        return static_cast<int>(profiler::report_failure(error));
    }
}

#include "core/runtime/selection.hpp"

#include "core/problem/names.hpp"

namespace convops::core {
namespace {

// A neighbour's winner is overruled once the model thinks it this much further from the best than
// it was on the neighbour itself. Comparing the two gaps cancels the model's bias for an instance.
constexpr double kOverruleFactor = 1.3;

Verdict check_id(const InstanceId& id, const Problem& problem, const Device* device) {
    if (device && id.backend != device->info().backend) {
        return refuse("needs a {} device", kBackendNames[static_cast<size_t>(id.backend)]);
    }
    if (id.kind != problem.kind) {
        return refuse("computes {}, not {}", name_of(id.kind), name_of(problem.kind));
    }
    if (id.dtype != problem.dtype()) {
        return refuse("is for {}, not {}", name_of(id.dtype), name_of(problem.dtype()));
    }
    if (!id.is_versatile) {
        if (problem.mixes_dtypes()) return refuse("needs operands of one dtype");
        if (problem.padding != Padding::kZeros) return refuse("needs padding of zeros");
        if (problem.slopes.present()) return refuse("needs an activation other than prelu");
    }
    if (id.layout == Layout::kChannelsLast && !problem.source().is_channels_last()) {
        return refuse("needs channels-last input");
    }
    if (id.layout == Layout::kChannelsFirst && !problem.source().is_channels_first()) {
        return refuse("needs channels-first input");
    }
    if (device && !device->runs(id.isa)) return refuse("needs the {} instruction set", id.isa);
    return accept();
}

std::vector<Candidate> accepting(const Context& context, const Problem& problem,
                                 const Options& options) {
    std::vector<Candidate> candidates;
    const Backend backend = context.device->info().backend;
    for (const Instance* instance :
         context.catalog.serving(backend, problem.kind, problem.dtype())) {
        Requirements requirements;
        if (name_matches(options.instance, instance->name()) &&
            examine(*instance, problem, options, context.device.get(), requirements)) {
            candidates.push_back({instance, requirements});
        }
    }
    std::ranges::stable_sort(candidates, {},
                             [](const Candidate& c) { return c.requirements.seconds; });
    return candidates;
}

[[noreturn]] void explain_absence(const Context& context, const Problem& problem,
                                  const Options& options) {
    if (options.instance.empty()) {
        fail(Status::kUnsupported, "no instance on {} takes this {} {} problem{}",
             context.device->info().name, name_of(problem.dtype()), name_of(problem.kind),
             options.packed_format == 0
                 ? ""
                 : fmt::format(" with packed_format {}", options.packed_format));
    }
    const std::vector<const Instance*> named = context.catalog.matching(options.instance);
    require(!named.empty(), "instance (\"{}\") matches no name in the catalog",
            excerpt(options.instance));
    // The most telling refusal comes from an instance that is made for this job.
    const Instance* closest = *std::ranges::max_element(named, {}, [&](const Instance* instance) {
        return static_cast<bool>(check_id(instance->id(), problem, nullptr));
    });
    Requirements unused;
    fail(Status::kUnsupported, "no instance matching \"{}\" takes this problem: {} {}",
         excerpt(options.instance), closest->name(),
         examine(*closest, problem, options, context.device.get(), unused).reason());
}

const Candidate* find_named(const std::vector<Candidate>& candidates, std::string_view name) {
    const auto found = std::ranges::find(candidates, name, [](const Candidate& candidate) {
        return std::string_view(candidate.instance->name());
    });
    return found == candidates.end() ? nullptr : &*found;
}

double gap_to_best(const Candidate& candidate, const std::vector<Candidate>& candidates) {
    return candidate.requirements.seconds / candidates.front().requirements.seconds;
}

bool model_overrules(const Context& context, const Record& neighbour, double gap_here) {
    if (gap_here <= kOverruleFactor) return false;
    const std::vector<Candidate> there = accepting(context, neighbour.problem, neighbour.options);
    const Candidate* winner = find_named(there, neighbour.instance);
    return !winner || gap_here > kOverruleFactor * gap_to_best(*winner, there);
}

}  // namespace

int64_t Candidate::workspace_bytes(const Options& options) const {
    const int64_t packing = options.packed_weights ? 0 : requirements.packed_bytes;
    const int64_t bytes = round_up(packing, kWorkspaceAlignment) + requirements.workspace_bytes;
    return bytes == 0 ? 0 : bytes + kWorkspaceAlignment - 1;
}

std::unique_ptr<Problem> packing_stand_in(const Problem& problem, const Options& options) {
    if (problem.batch() != 0 || !options.packed_weights) return nullptr;
    auto sample = std::make_unique<Problem>(problem);
    for (Tensor* tensor : {&sample->x, &sample->y, &sample->addend}) {
        if (tensor->present()) tensor->dims[0] = 1;
    }
    return sample;
}

Verdict examine(const Instance& instance, const Problem& problem, const Options& options,
                const Device* device, Requirements& requirements) {
    if (const std::unique_ptr<Problem> sample = packing_stand_in(problem, options)) {
        Options unlimited = options;
        unlimited.workspace_limit.reset();
        const Verdict verdict = examine(instance, *sample, unlimited, device, requirements);
        requirements.workspace_bytes = 0;
        return verdict;
    }
    static constexpr Hardware kTypical;
    const Request request{problem, options, device ? device->info().hardware : kTypical};
    if (const Verdict verdict = check_id(instance.id(), problem, device); !verdict) return verdict;
    if (const Verdict verdict = instance.check(request, requirements); !verdict) return verdict;

    const int64_t bytes = Candidate{&instance, requirements}.workspace_bytes(options);
    if (options.workspace_limit && bytes > *options.workspace_limit) {
        return refuse("needs {} bytes of workspace, over the limit of {}", bytes,
                      *options.workspace_limit);
    }
    if (options.packed_format != 0 && requirements.packed_format != options.packed_format) {
        return refuse("takes packed format {}, not {}", requirements.packed_format,
                      options.packed_format);
    }
    return accept();
}

std::vector<Candidate> find_candidates(const Context& context, const Problem& problem,
                                       const Options& options) {
    std::vector<Candidate> candidates = accepting(context, problem, options);
    if (candidates.empty()) explain_absence(context, problem, options);
    return candidates;
}

Choice select(const Context& context, const Problem& problem, const Options& options) {
    const std::vector<Candidate> candidates = find_candidates(context, problem, options);
    const auto chosen = [&](const Candidate& candidate, Source source) {
        return Choice{candidate, options.instance.empty() ? source : Source::kNamed};
    };
    const auto usable = [&](const Record& record) {
        return find_named(candidates, record.instance) != nullptr;
    };
    if (const auto match = context.db->nearest(context.device->info(), problem, options, usable)) {
        const Candidate& recorded = *find_named(candidates, match->record->instance);
        if (match->exact) return chosen(recorded, Source::kDb);
        if (!model_overrules(context, *match->record, gap_to_best(recorded, candidates))) {
            return chosen(recorded, Source::kDbNearest);
        }
    }
    const auto proven = std::ranges::find(candidates, false, [](const Candidate& candidate) {
        return candidate.requirements.unproven;
    });
    if (proven != candidates.end()) return chosen(*proven, Source::kModel);
    if (options.instance.empty()) {
        fail(Status::kUnsupported,
             "only {} and its like take this problem, and they must be tuned or named first",
             candidates.front().instance->name());
    }
    return chosen(candidates.front(), Source::kNamed);
}

}  // namespace convops::core

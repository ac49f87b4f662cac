#include "core/runtime/selection.hpp"

#include <limits>

#include "core/problem/names.hpp"

namespace convops::core {
namespace {

// A neighbour's winner is overruled once the model thinks it this much further from the best than
// it was on the neighbour itself. Comparing the two gaps cancels the model's bias for an instance.
constexpr double kOverruleFactor = 1.3;

bool suits_layout(const InstanceId& id, const Tensor& source) {
    if (id.layout == Layout::kChannelsLast) return source.is_channels_last();
    return id.layout != Layout::kChannelsFirst || source.is_channels_first();
}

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
    if (!suits_layout(id, problem.source())) {
        return refuse("needs channels-{} input",
                      id.layout == Layout::kChannelsLast ? "last" : "first");
    }
    if (device && !device->runs(id.isa)) return refuse("needs the {} instruction set", id.isa);
    return accept();
}

// An instance that may be chosen.
struct BoundedInstance {
    double least_seconds;
    const Instance* instance;
};

// The most promising first.
std::vector<BoundedInstance> screen_instances(const Context& context, const Problem& problem,
                                              const Options& options) {
    constexpr size_t kUsualBoundedInstances = 32;
    const Device& device = *context.device;
    const std::unique_ptr<Problem> sample = packing_stand_in(problem, options);
    const Request request{sample ? *sample : problem, options, device.info().hardware};
    std::vector<BoundedInstance> bounded;
    bounded.reserve(kUsualBoundedInstances);
    for (const Catalog::Variants& variants :
         context.catalog.serving(device.info().backend, problem.kind, problem.dtype())) {
        if (!check_id(variants.front()->id(), problem, &device)) continue;
        for (const Instance* instance : variants) {
            const TimeBound bound = instance->time_bound(request);
            if (!bound.may_be_chosen) continue;
            if (!options.instance.empty() && !name_matches(options.instance, instance->name())) {
                continue;
            }
            bounded.push_back({bound.least_seconds, instance});
        }
    }
    std::ranges::sort(bounded, {}, &BoundedInstance::least_seconds);
    return bounded;
}

std::vector<Candidate> accepting(const Context& context, const Problem& problem,
                                 const Options& options) {
    std::vector<Candidate> candidates;
    const Backend backend = context.device->info().backend;
    for (const Catalog::Variants& variants :
         context.catalog.serving(backend, problem.kind, problem.dtype())) {
        if (!check_id(variants.front()->id(), problem, context.device.get())) continue;
        for (const Instance* instance : variants) {
            Requirements requirements;
            if (name_matches(options.instance, instance->name()) &&
                examine(*instance, problem, options, context.device.get(), requirements)) {
                candidates.push_back({instance, requirements});
            }
        }
    }
    std::ranges::sort(candidates, {}, [](const Candidate& c) {
        return std::pair(c.requirements.seconds, c.instance->place());
    });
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

// The record's winner, if it takes this problem.
std::optional<Candidate> recorded_candidate(const Context& context, const Record& record,
                                            const Problem& problem, const Options& options) {
    Candidate candidate{context.catalog.find(record.instance)};
    if (candidate.instance && name_matches(options.instance, record.instance) &&
        examine(*candidate.instance, problem, options, context.device.get(),
                candidate.requirements)) {
        return candidate;
    }
    return std::nullopt;
}

// Its estimate over that of the model's own choice, and at least 1.
double gap_to_best(const Context& context, const Candidate& candidate, const Problem& problem,
                   const Options& options) {
    const std::optional<Candidate> best = find_cheapest(context, problem, options);
    return best ? std::max(candidate.requirements.seconds / best->requirements.seconds, 1.0) : 1;
}

bool model_overrules(const Context& context, const Record& neighbour, double gap_here) {
    if (gap_here <= kOverruleFactor) return false;
    const std::optional<Candidate> winner =
        recorded_candidate(context, neighbour, neighbour.problem, neighbour.options);
    return !winner || gap_here > kOverruleFactor * gap_to_best(context, *winner, neighbour.problem,
                                                               neighbour.options);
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
    for (Tensor* tensor :
         {&sample->x, &sample->y, &sample->addend, &sample->forward_x, &sample->offsets,
          &sample->mask, &sample->grad_offsets, &sample->grad_mask}) {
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

std::optional<Candidate> find_cheapest(const Context& context, const Problem& problem,
                                       const Options& options, const Penalty& penalty) {
    std::optional<Candidate> best;
    std::pair<double, size_t> least{std::numeric_limits<double>::infinity(), 0};
    for (const auto& [least_seconds, instance] : screen_instances(context, problem, options)) {
        if (least_seconds > least.first) break;
        Candidate candidate{instance};
        if (!examine(*instance, problem, options, context.device.get(), candidate.requirements) ||
            candidate.requirements.unproven) {
            continue;
        }
        const std::pair rank{candidate.requirements.seconds * (penalty ? penalty(candidate) : 1),
                             instance->place()};
        if (rank >= least) continue;
        least = rank;
        best = candidate;
    }
    return best;
}

Choice select(const Context& context, const Problem& problem, const Options& options) {
    const auto chosen = [&](const Candidate& candidate, Source source) {
        return Choice{candidate, options.instance.empty() ? source : Source::kNamed};
    };
    const auto usable = [&](const Record& record) {
        return recorded_candidate(context, record, problem, options).has_value();
    };
    if (const auto match = context.db->nearest(context.device->info(), problem, options, usable)) {
        const Candidate recorded = *recorded_candidate(context, *match->record, problem, options);
        if (match->exact) return chosen(recorded, Source::kDb);
        if (!model_overrules(context, *match->record,
                             gap_to_best(context, recorded, problem, options))) {
            return chosen(recorded, Source::kDbNearest);
        }
    }
    if (const auto proven = find_cheapest(context, problem, options)) {
        return chosen(*proven, Source::kModel);
    }
    const std::vector<Candidate> candidates = find_candidates(context, problem, options);
    if (options.instance.empty()) {
        fail(Status::kUnsupported,
             "only {} and its like take this problem, and they must be tuned or named first",
             candidates.front().instance->name());
    }
    return chosen(candidates.front(), Source::kNamed);
}

}  // namespace convops::core

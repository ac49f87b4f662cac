#include "peers/peer.hpp"

#include <fmt/format.h>

#include "problems/readers/text.hpp"

namespace profiler {

void check_mapped(const LayerCase& layer) {
    const Json problem = layer.full();
    if (const std::string op = problem["op"];
        readers::is_one_of(op, "deform_conv max_unpool lp_pool")) {
        throw NotComparable("the peer has no " + op);
    }
    for (int64_t role = 0; role < kRoleCount; ++role) {
        const int32_t dtype = layer.problem.operand(role).dtype;
        if (dtype == CONVOPS_F64 || dtype == CONVOPS_F8_E4M3 || dtype == CONVOPS_F8_E5M2) {
            throw NotComparable("f64 and fp8 are not mapped to the peer");
        }
    }
}

void make_windows_plain(Json& problem) {
    const bool adaptive = problem.contains("output_size");
    for (size_t i = 0; i + 2 < problem["input"].size(); ++i) {
        const int64_t in = problem["input"][i + 2];
        const int64_t out = problem["output"][i + 2];
        if (adaptive) {
            if (in % out != 0) throw NotComparable("the peer has no uneven adaptive windows");
            problem["kernel"][i] = in / out;
            problem["stride"][i] = in / out;
            problem["dilation"][i] = 1;
            problem["pad"][i] = 0;
            problem["pad_end"][i] = 0;
        }
        const auto at = [&](const char* key) { return problem[key][i].get<int64_t>(); };
        const int64_t reach =
            (out - 1) * at("stride") + (at("kernel") - 1) * at("dilation") + 1 - in - at("pad");
        if (reach <= at("pad_end")) continue;
        if (problem.value("count_include_pad", false)) {
            throw NotComparable("the peer would count the overhang of ceil_mode");
        }
        problem["pad_end"][i] = reach;
    }
}

convops_parallel_for_fn pool_of_peer([[maybe_unused]] const Settings& settings) {
#ifdef CONVOPS_HAS_ONEDNN
    if (settings.against == "onednn") return onednn_parallel_for;
#endif
    return nullptr;
}

std::optional<Peer> open_peer(const Settings& settings, const convops::Context& context) {
    if (settings.against.empty()) return std::nullopt;
    const convops_context_info info = context.info();
    const bool is_onednn = settings.against == "onednn";
    if (!std::string_view(info.device).starts_with(is_onednn ? "cpu" : "cuda") ||
        info.emulated != 0) {
        throw BadInput(fmt::format("--against {} does not run on {}--device {}", settings.against,
                                   info.emulated != 0 ? "the emulated " : "", info.device));
    }
#ifdef CONVOPS_HAS_ONEDNN
    if (is_onednn) return open_onednn(settings.packed_weights);
#endif
#ifdef CONVOPS_HAS_CUDNN
    if (!is_onednn) return open_cudnn((settings.math & CONVOPS_MATH_TF32) != 0);
#endif
    throw BadInput(fmt::format("this profiler was built without {}; docs/{}.md says how to add it",
                               settings.against, is_onednn ? "profiler" : "gpu"));
}

}  // namespace profiler

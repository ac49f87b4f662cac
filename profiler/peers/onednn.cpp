// oneDNN as a peer. It gets its best: the bench takes the fastest of the user's layouts and its own
// layouts plus the reorders. Where it has only a reference kernel for a 16-bit type, it runs in
// f32.
#include <fmt/format.h>
#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "peers/peer.hpp"
#include "timing/values.hpp"

namespace profiler {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using dnnl::prop_kind;
using Type = memory::data_type;

// By the C API's number.
constexpr std::array kTypes = {Type::undef, Type::f32, Type::f16, Type::bf16,
                               Type::undef, Type::u8,  Type::s8,  Type::s32};

struct Variant {
    bool own_activations;
    bool own_weights;
    bool in_f32;
};

// Builds the primitives of one variant.
class Program {
public:
    Program(const LayerCase& layer, const Workload& workload, Variant variant, bool packed_weights)
        : workload_(workload),
          problem_(layer.full()),
          variant_(variant),
          packed_weights_(packed_weights),
          transposed_(problem_["op"] == "conv_transpose") {
        if (problem_["addend"] == true || problem_["alpha"] != 1 || problem_.contains("divisor")) {
            throw NotComparable("alpha, an addend and a divisor are not mapped to oneDNN");
        }
        if (problem_.contains("pad_with")) throw NotComparable("oneDNN pads with zeros only");
        if (problem_.contains("weights_zero_point")) {
            throw NotComparable("a zero point of the weights is not mapped to oneDNN");
        }
        attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
        add_activation();
        if (!problem_.contains("groups")) {
            build_pool();
        } else if (transposed_) {
            build_conv<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data,
                       dnnl::deconvolution_backward_weights>(algorithm::deconvolution_direct);
        } else {
            build_conv<dnnl::convolution_forward, dnnl::convolution_backward_data,
                       dnnl::convolution_backward_weights>(algorithm::convolution_direct);
        }
    }

    const std::string& kernel() const { return kernel_; }

    void run() {
        for (const Step& step : steps_) step.primitive.execute(stream_, step.arguments);
        stream_.wait();
    }

    double difference() {
        double worst = 0;
        for (const auto& [role, theirs] : outputs_) {
            const std::vector<float> ours = to_floats(workload_memory(role));
            worst = std::max(worst, relative_difference(ours, to_floats(theirs)));
        }
        return worst;
    }

private:
    using Arguments = std::unordered_map<int, memory>;

    struct Step {
        dnnl::primitive primitive;
        Arguments arguments;
    };

    static bool is_weights(int64_t role) {
        return role == CONVOPS_WEIGHTS || role == CONVOPS_GRAD_WEIGHTS;
    }

    memory::desc user_desc(int64_t role, bool as_f32) const {
        const convops_operand_info info = workload_.problem().operand(role);
        memory::dims dims(info.dims, info.dims + info.rank);
        memory::dims strides(info.strides, info.strides + info.rank);
        if (std::ranges::min(strides) <= 0 || dims[0] == 0) {
            throw NotComparable("oneDNN needs positive strides and sizes");
        }
        if (is_weights(role)) {  // oneDNN's order is ([groups,] out, in, taps)
            const int64_t groups = problem_["groups"];
            dims[0] /= groups;
            const int64_t group_stride = dims[0] * strides[0];
            if (transposed_) {
                std::swap(dims[0], dims[1]);
                std::swap(strides[0], strides[1]);
            }
            if (groups > 1) {
                dims.insert(dims.begin(), groups);
                strides.insert(strides.begin(), group_stride);
            }
        }
        return {dims, as_f32 ? Type::f32 : kTypes.at(info.dtype), strides};
    }

    // What oneDNN is asked for: the user's layout, or a free choice.
    memory::desc wanted(int64_t role, bool may_choose = true) const {
        memory::desc desc = user_desc(role, variant_.in_f32);
        if (!may_choose || !(is_weights(role) ? variant_.own_weights : variant_.own_activations)) {
            return desc;
        }
        return {desc.get_dims(), desc.get_data_type(), memory::format_tag::any};
    }

    memory workload_memory(int64_t role) const {
        return {user_desc(role, false), engine_, workload_.data(role)};
    }

    memory converted(memory from, const memory::desc& desc) {
        if (from.get_desc() == desc) return from;
        memory to(desc, engine_);
        dnnl::reorder(from, to).execute(stream_, from, to);
        stream_.wait();
        return to;
    }

    std::vector<float> to_floats(const memory& from) {
        const memory::dims dims = from.get_desc().get_dims();
        memory::dims strides(dims.size(), 1);
        for (size_t i = dims.size() - 1; i > 0; --i) strides[i - 1] = strides[i] * dims[i];
        const memory dense = converted(from, {dims, Type::f32, strides});
        const auto* data = static_cast<const float*>(dense.get_data_handle());
        return {data, data + dims[0] * strides[0]};
    }

    static Step reorder(const memory& from, const memory& to) {
        return {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
    }

    memory input(int64_t role, const memory::desc& chosen) {
        memory given = converted(workload_memory(role), user_desc(role, variant_.in_f32));
        if (given.get_desc() == chosen) return given;
        if (role == CONVOPS_WEIGHTS && packed_weights_) return converted(given, chosen);
        memory own(chosen, engine_);
        steps_.push_back(reorder(given, own));
        return own;
    }

    memory output(int64_t role, const memory::desc& chosen) {
        memory result(user_desc(role, variant_.in_f32), engine_);
        outputs_.emplace(role, result);
        if (result.get_desc() == chosen) return result;
        memory own(chosen, engine_);
        last_steps_.push_back(reorder(own, result));
        return own;
    }

    void add_primitive(const dnnl::primitive_desc& desc, Arguments arguments) {
        arguments.emplace(DNNL_ARG_SCRATCHPAD, memory(desc.scratchpad_desc(), engine_));
        steps_.push_back({dnnl::primitive(desc), std::move(arguments)});
        steps_.insert(steps_.end(), last_steps_.begin(), last_steps_.end());
        kernel_ = desc.impl_info_str();
    }

    void add_activation() {
        const Json& given = problem_["activation"];
        const Json details = given.is_object() ? given : Json{{"kind", given}};
        if (details["kind"] == "none") return;
        const std::map<std::string, std::tuple<algorithm, float, float>> mapping = {
            {"relu", {algorithm::eltwise_relu, 0, 0}},
            {"leaky_relu", {algorithm::eltwise_relu, details.value("slope", 0.0F), 0}},
            {"clamp",
             {algorithm::eltwise_clip, details.value("min", -INFINITY),
              details.value("max", INFINITY)}},
            {"gelu", {algorithm::eltwise_gelu_erf, 0, 0}},
            {"gelu_tanh", {algorithm::eltwise_gelu_tanh, 0, 0}},
            {"silu", {algorithm::eltwise_swish, 1, 0}},
            {"hardswish", {algorithm::eltwise_hardswish, 1.0F / 6, 0.5F}},
            {"sigmoid", {algorithm::eltwise_logistic, 0, 0}},
            {"tanh", {algorithm::eltwise_tanh, 0, 0}},
            {"hardsigmoid", {algorithm::eltwise_hardsigmoid, 1.0F / 6, 0.5F}},
            {"elu", {algorithm::eltwise_elu, details.value("slope", 0.0F), 0}},
            {"mish", {algorithm::eltwise_mish, 0, 0}}};
        if (!mapping.contains(details["kind"])) {
            throw NotComparable("prelu is not mapped to oneDNN");
        }
        const auto [kind, alpha, beta] = mapping.at(details["kind"]);
        dnnl::post_ops steps;
        steps.append_eltwise(kind, alpha, beta);
        attributes_.set_post_ops(steps);
    }

    // The workload's zero points are 0 and its other scales 1, so that oneDNN needs none of them.
    // It adds the bias after the scale, so one of s32 is scaled beforehand.
    Arguments quantize(bool has_bias) {
        if (workload_.data(CONVOPS_SCALE) == nullptr) return {};
        const memory scales = workload_memory(CONVOPS_SCALE);
        const bool is_per_channel = scales.get_desc().get_dims()[0] > 1;
        const int channel_dims = problem_["groups"] == 1 ? 0b1 : 0b11;
        attributes_.set_scales_mask(DNNL_ARG_WEIGHTS, is_per_channel ? channel_dims : 0);
        Arguments arguments = {{DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, scales}};
        if (!has_bias || workload_.problem().operand(CONVOPS_BIAS).dtype != CONVOPS_S32) {
            return arguments;
        }
        const memory bias = converted(workload_memory(CONVOPS_BIAS), user_desc(CONVOPS_BIAS, true));
        auto* values = static_cast<float*>(bias.get_data_handle());
        const auto* scale = static_cast<const float*>(scales.get_data_handle());
        for (int64_t i = 0; i < problem_["out_channels"]; ++i) {
            values[i * bias.get_desc().get_strides()[0]] *= scale[is_per_channel ? i : 0];
        }
        arguments[DNNL_ARG_BIAS] = bias;
        return arguments;
    }

    // oneDNN counts the gaps of a dilation.
    memory::dims gaps() const {
        memory::dims values = problem_["dilation"];
        for (int64_t& value : values) --value;
        return values;
    }

    template <class Forward, class BackwardData, class BackwardWeights>
    void build_conv(algorithm kind) {
        const memory::dims stride = problem_["stride"];
        const memory::dims pad = problem_["pad"];
        memory::dims pad_end = problem_["pad_end"];
        for (size_t i = 0; i < pad_end.size() && transposed_; ++i) {
            pad_end[i] -= problem_["output_padding"][i].get<int64_t>();
        }
        const bool has_bias = problem_["bias"];
        const bool is_forward = problem_["direction"] == "fwd";
        const Arguments quantization = quantize(has_bias);
        const bool has_scaled_bias = quantization.contains(DNNL_ARG_BIAS);
        const auto bias = [&](int64_t role) {
            if (has_scaled_bias) return quantization.at(DNNL_ARG_BIAS).get_desc();
            return has_bias ? wanted(role, false) : memory::desc();
        };
        const typename Forward::primitive_desc forward(
            engine_, is_forward ? prop_kind::forward_inference : prop_kind::forward_training, kind,
            wanted(CONVOPS_INPUT), wanted(CONVOPS_WEIGHTS), bias(CONVOPS_BIAS),
            wanted(CONVOPS_OUTPUT), stride, gaps(), pad, pad_end, attributes_);
        if (is_forward) {
            Arguments arguments = {
                {DNNL_ARG_SRC, input(CONVOPS_INPUT, forward.src_desc())},
                {DNNL_ARG_WEIGHTS, input(CONVOPS_WEIGHTS, forward.weights_desc())},
                {DNNL_ARG_DST, output(CONVOPS_OUTPUT, forward.dst_desc())}};
            if (has_bias && !has_scaled_bias) {
                arguments[DNNL_ARG_BIAS] = input(CONVOPS_BIAS, forward.bias_desc());
            }
            arguments.insert(quantization.begin(), quantization.end());
            add_primitive(forward, arguments);
        } else if (problem_["direction"] == "bwd_data") {
            const typename BackwardData::primitive_desc desc(
                engine_, kind, wanted(CONVOPS_GRAD_INPUT), wanted(CONVOPS_WEIGHTS),
                wanted(CONVOPS_GRAD_OUTPUT), stride, gaps(), pad, pad_end, forward, attributes_);
            add_primitive(desc,
                          {{DNNL_ARG_DIFF_DST, input(CONVOPS_GRAD_OUTPUT, desc.diff_dst_desc())},
                           {DNNL_ARG_WEIGHTS, input(CONVOPS_WEIGHTS, desc.weights_desc())},
                           {DNNL_ARG_DIFF_SRC, output(CONVOPS_GRAD_INPUT, desc.diff_src_desc())}});
        } else {
            const typename BackwardWeights::primitive_desc desc(
                engine_, kind, wanted(CONVOPS_INPUT), wanted(CONVOPS_GRAD_WEIGHTS),
                bias(CONVOPS_GRAD_BIAS), wanted(CONVOPS_GRAD_OUTPUT), stride, gaps(), pad, pad_end,
                forward, attributes_);
            Arguments arguments = {
                {DNNL_ARG_SRC, input(CONVOPS_INPUT, desc.src_desc())},
                {DNNL_ARG_DIFF_DST, input(CONVOPS_GRAD_OUTPUT, desc.diff_dst_desc())},
                {DNNL_ARG_DIFF_WEIGHTS, output(CONVOPS_GRAD_WEIGHTS, desc.diff_weights_desc())}};
            if (has_bias) {
                arguments[DNNL_ARG_DIFF_BIAS] = output(CONVOPS_GRAD_BIAS, desc.diff_bias_desc());
            }
            add_primitive(desc, arguments);
        }
    }

    // Pooling cannot choose its source's layout, so its own is the blocked one of its convolutions.
    memory::desc pool_desc(int64_t role) const {
        using enum memory::format_tag;
        memory::desc desc = wanted(role, false);
        if (!variant_.own_activations) return desc;
        const bool is_wide = (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) &
                              static_cast<unsigned>(dnnl::cpu_isa::avx512_core)) ==
                             static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
        const auto tags =
            is_wide ? std::array{nCw16c, nChw16c, nCdhw16c} : std::array{nCw8c, nChw8c, nCdhw8c};
        return {desc.get_dims(), desc.get_data_type(), tags.at(desc.get_ndims() - 3)};
    }

    void build_pool() {
        make_windows_plain(problem_);
        const bool is_max = problem_.contains("indices");
        const algorithm average = problem_.value("count_include_pad", true)
                                      ? algorithm::pooling_avg_include_padding
                                      : algorithm::pooling_avg_exclude_padding;
        const algorithm kind = is_max ? algorithm::pooling_max : average;
        const bool is_forward = problem_["direction"] == "fwd";
        const bool is_training = !is_forward || problem_.value("indices", false);
        const dnnl::pooling_forward::primitive_desc forward(
            engine_, is_training ? prop_kind::forward_training : prop_kind::forward_inference, kind,
            pool_desc(CONVOPS_INPUT), pool_desc(CONVOPS_OUTPUT), problem_["stride"],
            problem_["kernel"], gaps(), problem_["pad"], problem_["pad_end"], attributes_);
        const memory winners(forward.workspace_desc(), engine_);
        if (is_forward || is_max) {
            add_primitive(forward, {{DNNL_ARG_SRC, input(CONVOPS_INPUT, forward.src_desc())},
                                    {DNNL_ARG_DST, output(CONVOPS_OUTPUT, forward.dst_desc())},
                                    {DNNL_ARG_WORKSPACE, winners}});
            if (is_forward) return;
            run();  // once, for the winners
            steps_.clear();
            last_steps_.clear();
            outputs_.clear();
        }
        const dnnl::pooling_backward::primitive_desc desc(
            engine_, kind, pool_desc(CONVOPS_GRAD_INPUT), pool_desc(CONVOPS_GRAD_OUTPUT),
            problem_["stride"], problem_["kernel"], gaps(), problem_["pad"], problem_["pad_end"],
            forward, attributes_);
        add_primitive(desc, {{DNNL_ARG_DIFF_DST, input(CONVOPS_GRAD_OUTPUT, desc.diff_dst_desc())},
                             {DNNL_ARG_DIFF_SRC, output(CONVOPS_GRAD_INPUT, desc.diff_src_desc())},
                             {DNNL_ARG_WORKSPACE, winners}});
    }

    const Workload& workload_;
    Json problem_;
    Variant variant_;
    bool packed_weights_;
    bool transposed_;
    dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream_{engine_};
    dnnl::primitive_attr attributes_;
    std::vector<Step> steps_;
    std::vector<Step> last_steps_;
    std::map<int64_t, memory> outputs_;
    std::string kernel_;
};

std::vector<PeerKernel> find_kernels(const LayerCase& layer, const Workload& workload,
                                     bool packed_weights) {
    const bool is_conv = layer.full().contains("groups");
    const bool is_f32 = layer.full()["dtype"] == "f32";
    std::vector<PeerKernel> tuned;
    std::vector<PeerKernel> references;
    for (const bool in_f32 : {false, true}) {
        if (in_f32 && (is_f32 || layer.is_quantized() || !tuned.empty())) break;
        for (const Variant variant : {Variant{false, true, in_f32}, Variant{true, true, in_f32},
                                      Variant{false, false, in_f32}}) {
            if (!variant.own_weights && !is_conv) continue;
            std::shared_ptr<Program> program;
            try {
                program = std::make_shared<Program>(layer, workload, variant, packed_weights);
            } catch (const dnnl::error&) {
                continue;
            }
            (program->kernel().find("ref") != std::string::npos ? references : tuned)
                .push_back({fmt::format("{}{}{}", program->kernel(),
                                        variant.own_activations ? ", own layout" : "",
                                        in_f32 ? ", in f32" : ""),
                            [program](void*, int64_t) { program->run(); },
                            [program] { return program->difference(); }});
        }
    }
    if (tuned.empty() && references.empty()) throw NotComparable("oneDNN refuses the problem");
    return tuned.empty() ? references : tuned;
}

}  // namespace

void onednn_parallel_for(void*, int64_t count, convops_task_fn task, void* state) {
#pragma omp parallel for schedule(static, 1)
    for (int64_t i = 0; i < count; ++i) task(state, i);
}

Peer open_onednn(bool packed_weights) {
    const dnnl::version_t* version = dnnl::version();
    return {fmt::format("oneDNN {}.{}.{}", version->major, version->minor, version->patch),
            [packed_weights](const LayerCase& layer, const Workload& workload) {
                omp_set_num_threads(static_cast<int>(layer.options.threads));
                return find_kernels(layer, workload, packed_weights);
            }};
}

}  // namespace profiler

// Random quantized graphs. If every scale is a power of two, no step rounds but the quantizations,
// and every way to compute one must give the same bits, at ties too.
#include "net.hpp"

namespace convops::test {
namespace {

class Builder {
public:
    Builder(Net& net, uint32_t seed, Scales scales) : net_(net), random_(seed), scales_(scales) {}

    std::string start() {
        const Sizes dims = {pick(1, 2), pick(1, 20), pick(4, 12), pick(4, 12)};
        return requantized(net_.input(dims));
    }

    std::string move(const std::string& x) {
        const Sizes dims = net_.shape(x);
        const bool can_shrink = dims[2] >= 4 && dims[3] >= 4;
        switch (pick(0, 11)) {
            case 0:
                return requantized(activated(conv(x, dims[1], 3, dims[1])));
            case 1:
                return residual(x, dims[1]);
            case 2:
                return excite(x, dims[1]);
            case 3:
                return function(x);
            case 4:
                return joined(x);
            case 5:
                return can_shrink ? pooled(x) : enlarged(x, dims[1]);
            case 6: {
                const std::string padded = net_.node("pad", {x}, R"("pad":[0,0,1,0])");
                return requantized(conv(maybe_requantized(padded), pick(1, 40), 3, 1));
            }
            case 7:
                return maybe_requantized(net_.node("transpose", {x}, R"("axes":[0,1,3,2])"));
            case 8:
                return moved_as_codes(x);
            case 9:
                return requantized(requantized(x, dims[1]));
            default:
                return requantized(activated(conv(x, pick(1, 70), 2 * pick(0, 1) + 1, 1)));
        }
    }

    std::string head(const std::string& x) {
        const std::string pool = net_.node("adaptive_max_pool", {x}, R"("output_size":1)");
        const std::string flat = net_.node("flatten", {pool});
        const int64_t channels = net_.shape(x)[1];
        return maybe_requantized(
            pick(0, 1) == 0 ? net_.node("linear", {flat, weights({10, channels}, 0, channels)})
                            : net_.node("matmul", {flat, weights({channels, 10}, 1, channels)}));
    }

private:
    int64_t pick(int64_t least, int64_t most) {
        return least + static_cast<int64_t>(random_() % (most - least + 1));
    }

    // One for each of `count` positions, or with 0 a single one.
    template <class Make>
    static std::string numbers(int64_t count, Make make) {
        if (count == 0) return make();
        std::string text;
        for (int64_t i = 0; i < count; ++i) text += (i == 0 ? "[" : ",") + make();
        return text + "]";
    }

    std::string scales(int64_t count, int64_t least_shift) {
        return numbers(count, [&] {
            const int64_t power_of_two = int64_t{78125} << (7 - least_shift - pick(0, 2));
            const int64_t percent = scales_ == Scales::kPowersOfTwo ? 100 : pick(70, 130);
            return std::to_string(power_of_two * percent) + "e-9";
        });
    }

    struct Codes {
        std::string name;
        std::string scale;
        std::string zero_point;
    };

    Codes quantized(const std::string& x, int64_t channels = 0) {
        const bool is_signed = pick(0, 1) == 0;
        Codes codes{"", scales(channels, 3), ""};
        codes.zero_point =
            numbers(channels, [&] { return std::to_string(pick(0, 200) - (is_signed ? 128 : 0)); });
        codes.name = net_.node("quantize", {x, codes.scale, codes.zero_point},
                               is_signed ? R"("dtype":"s8")" : "");
        return codes;
    }

    std::string dequantized(const Codes& codes) {
        return net_.node("dequantize", {codes.name, codes.scale, codes.zero_point});
    }

    std::string requantized(const std::string& x, int64_t channels = 0) {
        return dequantized(quantized(x, channels));
    }

    std::string maybe_requantized(const std::string& x) {
        return pick(0, 1) == 0 ? x : requantized(x);
    }

    std::string weights(const Sizes& dims, int64_t axis, int64_t depth) {
        const int64_t count = pick(0, 1) * dims[axis];
        const int64_t kind = pick(0, 5);  // most are s8 with no zero point
        const std::string scale = scales(count, 5);
        const std::string zero_point = numbers(count, [&] {
            return std::to_string(kind == 0 ? pick(100, 150) : kind == 1 ? 128 : 0);
        });
        const std::string keys = R"("axis":)" + std::to_string(axis);
        const float bound = std::sqrt(3.0F / static_cast<float>(depth));
        const std::string codes =
            net_.node("quantize", {net_.constant(dims, -bound, bound), scale, zero_point},
                      keys + (kind < 2 ? "" : R"(,"dtype":"s8")"));
        return net_.node("dequantize", {codes, scale, zero_point}, keys);
    }

    std::string conv(const std::string& x, int64_t channels, int64_t kernel, int64_t groups) {
        const int64_t depth = net_.shape(x)[1] / groups;
        const Names inputs = {
            x, weights({channels, depth, kernel, kernel}, 0, depth * kernel * kernel),
            pick(0, 1) == 0 ? "null" : net_.constant(Sizes{channels})};
        return net_.node(
            "conv", inputs,
            R"("groups":)" + std::to_string(groups) + R"(,"pad":)" + std::to_string(kernel / 2));
    }

    std::string activated(const std::string& x) {
        const int64_t kind = pick(0, 2);
        if (kind == 0) return x;
        return kind == 1 ? net_.node("relu", {x})
                         : net_.node("clamp", {x}, R"("min":-0.3125,"max":1.5)");
    }

    std::string residual(const std::string& x, int64_t channels) {
        const std::string branch = maybe_requantized(conv(x, channels, 1, 1));
        return requantized(activated(net_.node(pick(0, 3) == 0 ? "subtract" : "add", {x, branch})));
    }

    std::string excite(const std::string& x, int64_t channels) {
        const std::string pool = net_.node("adaptive_max_pool", {x}, R"("output_size":1)");
        return requantized(
            net_.node("multiply", {gate(requantized(conv(pool, channels, 1, 1))), x}));
    }

    std::string gate(const std::string& x) {
        return requantized(net_.node("hardsigmoid", {x}, R"("slope":0.25)"));
    }

    std::string function(const std::string& x) {
        return requantized(pick(0, 1) == 0 ? net_.node("leaky_relu", {x}, R"("slope":0.25)")
                                           : net_.node("multiply", {x, gate(x)}));
    }

    std::string joined(const std::string& x) {
        const std::string other = maybe_requantized(conv(x, pick(1, 20), 1, 1));
        return requantized(net_.node("concat", {other, x}));
    }

    std::string pooled(const std::string& x) {
        if (pick(0, 1) == 0) {
            return requantized(net_.node("avg_pool", {x}, R"("kernel":2,"pad":1)"));
        }
        return maybe_requantized(net_.node("max_pool", {x}, R"("kernel":3,"stride":2,"pad":1)"));
    }

    std::string enlarged(const std::string& x, int64_t channels) {
        if (pick(0, 1) == 0) return maybe_requantized(net_.node("upsample", {x}, R"("scale":2)"));
        const Names inputs = {x, weights({channels, pick(1, 20), 2, 2}, 1, channels)};
        return requantized(net_.node("conv_transpose", inputs, R"("stride":2)"));
    }

    // The codes are then read with another scale.
    std::string moved_as_codes(const std::string& x) {
        Codes codes = quantized(x);
        const std::string pool =
            net_.node("max_pool", {codes.name}, R"("kernel":3,"stride":1,"pad":1)");
        codes.name = net_.node("concat", {codes.name, pool}, R"("axis":2)");
        if (pick(0, 1) == 0) {
            codes.name = net_.node("pad", {codes.name}, R"("pad":[0,0,0,1],"value":7)");
        }
        codes.scale = scales(0, 3);
        return dequantized(codes);
    }

    Net& net_;
    std::mt19937 random_;
    Scales scales_;
};

}  // namespace

RandomGraph random_quantized_graph(uint32_t seed, int moves, Scales scales) {
    RandomGraph graph{Net(seed), {}};
    Builder builder(graph.net, seed, scales);
    std::string x = builder.start();
    for (int i = 0; i < moves; ++i) {
        x = builder.move(x);
        if (i == moves - 1 || (i == 1 && seed % 3 == 0)) graph.outputs.push_back(x);
    }
    graph.outputs.push_back(builder.head(x));
    return graph;
}

}  // namespace convops::test

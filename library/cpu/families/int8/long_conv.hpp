// int8 convolution whose sums could pass 32 bits. The source's channels are cut into slices whose
// sums cannot. The indirect GEMM writes each slice's sums, and they are added in 64 bits. An
// element has tens of thousands of products, so it costs little to finish it in scalar code.
#pragma once

#include "cpu/families/conv/igemm_conv.hpp"

namespace convops::cpu {

class Int8LongConv {
public:
    using Config = IgemmConv::Config;

    static Verdict check(const Request& request, const Config& config);

    Int8LongConv(const Request& request, const Config& config);

    Verdict check_blocking() const;
    Requirements requirements() const;
    void pack(const void* weights, void* packed, const Queue& queue) const;
    void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const;

private:
    const IgemmConv& conv_of(int64_t slice) const { return slice + 1 < slices_ ? full_ : last_; }
    int64_t sums_bytes() const;

    const Problem& problem_;
    CpuHardware cpu_;
    bool packs_on_each_run_;
    int64_t slice_channels_;
    int64_t slices_;
    IgemmConv full_;
    IgemmConv last_;
    int64_t slice_packed_bytes_;
    Team team_;
};

}  // namespace convops::cpu

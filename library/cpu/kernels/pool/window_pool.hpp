// The micro-kernel for windows of up to 3x3, in either layout.
#pragma once

#include "cpu/kernels/pool/interleaved_window.hpp"
#include "cpu/kernels/pool/planar_window.hpp"

namespace convops::cpu::CONVOPS_ISA {

template <int kSide>
struct WindowPool {
    using Args = WindowArgs;
    static constexpr KernelShape kShape{.mr = kSide, .nr = kSide};

    template <bool kIsMax>
    static void pool(const Args& args) {
        if (args.lines) return PlanarWindow<kIsMax, kSide>::run(args);
        with_float_dtype(args.dtype, [&]<DType kDtype>() {
            InterleavedWindow<kIsMax, kSide>::template run<kDtype>(args);
        });
    }

    static void run(const Args& args) {
        if (args.is_max) return pool<true>(args);
        pool<false>(args);
    }
};

}  // namespace convops::cpu::CONVOPS_ISA

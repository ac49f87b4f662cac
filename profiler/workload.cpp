#include "workload.hpp"

#include <random>

namespace profiler {
namespace {

// Numbers of either sign between 1/4 and 1, made from bits so that no conversion is needed.
std::vector<uint16_t> random_words(int32_t dtype, int64_t bytes, int64_t seed) {
    std::minstd_rand random(seed + 1);
    std::vector<uint16_t> words(bytes / 2);
    for (size_t i = 0; i < words.size(); ++i) {
        const auto bits = static_cast<uint16_t>(random() >> 8);
        if (dtype == CONVOPS_F16) {
            words[i] = (bits & 0x8000) | (0x3400 + (bits & 0x7ff));
        } else if (dtype == CONVOPS_BF16 || i % 2 == 1) {  // the upper half of an f32 is a bf16
            words[i] = (bits & 0x8000) | (0x3e80 + (bits & 0xff));
        } else {
            words[i] = bits;
        }
    }
    return words;
}

}  // namespace

Workload::Workload(const convops::Context& context, const Job& job, convops::Plan plan)
    : context_(context),
      problem_(job.problem),
      plan_(std::move(plan)),
      workspace_(context, plan_.info().workspace_bytes) {
    for (int64_t role = 0; role < std::ssize(buffers_); ++role) {
        const int32_t access = problem_.operand(role).access;
        if (access != CONVOPS_UNUSED)
            add_operand(role, access == CONVOPS_READ && role != CONVOPS_INDICES);
    }
    if (problem_.operand(CONVOPS_INDICES).access == CONVOPS_READ) find_indices(job);
    if (const int64_t bytes = plan_.info().packed_weights_bytes; bytes > 0) {
        buffers_[CONVOPS_PACKED_WEIGHTS] = memory_.emplace_back(context, bytes).data();
        plan_.pack_weights(data(CONVOPS_WEIGHTS), data(CONVOPS_PACKED_WEIGHTS), bytes);
    }
}

void Workload::add_operand(int64_t role, bool random) {
    const convops_operand_info info = problem_.operand(role);
    const convops::Memory& memory = memory_.emplace_back(context_, info.bytes);
    if (random) {
        const std::vector<uint16_t> words = random_words(info.dtype, info.bytes, role);
        convops::detail::call(convops_memory_copy, context_.get(), memory.data(), words.data(),
                              info.bytes, nullptr);
    }
    buffers_.at(role) = static_cast<char*>(memory.data()) + info.offset;
}

// Max pooling's backward reads what a forward pass over a random input wrote.
void Workload::find_indices(const Job& job) {
    add_operand(CONVOPS_INPUT, true);
    add_operand(CONVOPS_OUTPUT, false);
    Json forward = job.full();
    forward.update({{"direction", "fwd"}, {"indices", true}, {"addend", false}});
    const convops::Plan plan(context_, convops::Problem(forward.dump()));
    const convops::Memory workspace(context_, plan.info().workspace_bytes);
    plan.run({{CONVOPS_INPUT, data(CONVOPS_INPUT)},
              {CONVOPS_OUTPUT, data(CONVOPS_OUTPUT)},
              {CONVOPS_INDICES, data(CONVOPS_INDICES)}},
             workspace);
}

void Workload::run() const {
    convops::detail::call(convops_plan_run, plan_.get(), buffers_.data(), std::ssize(buffers_),
                          workspace_.data(), workspace_.bytes(), nullptr);
}

}  // namespace profiler

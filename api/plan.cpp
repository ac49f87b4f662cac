// Entry points for plans and the catalog.
#include "boundary.hpp"
#include "core/catalog/build.hpp"
#include "core/problem/names.hpp"

using namespace convops::core;

convops_status convops_plan_create(const convops_context* context, const convops_problem* problem,
                                   const convops_plan_options* options, convops_plan** plan,
                                   convops_error* error) {
    return guarded(error, [&] {
        convops_plan*& handle = cleared(plan, "plan");
        const Context& self = non_null(context, "context").context;
        const auto& resolved = non_null(problem, "problem").resolved;
        const Options wanted = read_options(options, resolved->problem, self.device.get());
        const Choice choice = select(self, resolved->problem, wanted);
        std::unique_ptr<convops_plan> made(new convops_plan{{self, resolved, wanted, choice}});
        if (self.log) self.log(made->plan.log_line());
        handle = made.release();
    });
}

void convops_plan_destroy(convops_plan* plan) { delete plan; }

convops_status convops_plan_get_info(const convops_plan* plan, convops_plan_info* info,
                                     convops_error* error) {
    return guarded(error, [&] {
        const Plan& self = non_null(plan, "plan").plan;
        const bool packs = self.packed_bytes() > 0;
        write_struct(
            convops_plan_info{.struct_size = 0,
                              .instance = self.instance().name().c_str(),
                              .source = self.source(),
                              .workspace_bytes = self.workspace_bytes(),
                              .packed_weights_bytes = self.packed_bytes(),
                              .packed_format = packs ? self.requirements().packed_format : 0},
            info, "info");
    });
}

convops_status convops_plan_pack_weights(const convops_plan* plan, const void* weights,
                                         void* packed, int64_t packed_bytes, void* stream,
                                         convops_error* error) {
    return guarded(
        error, [&] { non_null(plan, "plan").plan.pack(weights, packed, packed_bytes, stream); });
}

convops_status convops_plan_run(const convops_plan* plan, void* const* buffers,
                                int64_t buffer_count, void* workspace, int64_t workspace_bytes,
                                void* stream, convops_error* error) {
    const convops_run_options options{.struct_size = sizeof options, .stream = stream};
    return convops_plan_run_with(plan, buffers, buffer_count, workspace, workspace_bytes, &options,
                                 error);
}

convops_status convops_plan_run_with(const convops_plan* plan, void* const* buffers,
                                     int64_t buffer_count, void* workspace, int64_t workspace_bytes,
                                     const convops_run_options* options, convops_error* error) {
    return guarded(error, [&] {
        const Plan& self = non_null(plan, "plan").plan;
        const convops_run_options given = read_struct(options, "options");
        require(!given.step_seconds, "step_seconds applies to graph plans alone");
        require(!given.progress, "progress applies to graph plans alone");
        require(buffer_count >= 0, "buffer_count ({}) must be at least 0", buffer_count);
        const std::span by_role(&non_null(buffers, "buffers"), static_cast<size_t>(buffer_count));
        self.run(self.bind(by_role), workspace, workspace_bytes, given.stream,
                 {given.parallel_for, given.parallel_for_user});
    });
}

convops_status convops_list_instances(const char* pattern, convops_line_fn receive, void* user,
                                      convops_error* error) {
    return guarded(error, [&] {
        non_null(receive, "receive");
        for (const Instance* instance : built_catalog().matching(pattern ? pattern : "")) {
            receive(user, instance->name().c_str());
        }
    });
}

convops_status convops_instance_check(const convops_context* context, const char* instance,
                                      const convops_problem* problem,
                                      const convops_plan_options* options, convops_error* error) {
    return guarded(error, [&] {
        const Instance* found = built_catalog().find(&non_null(instance, "instance"));
        require(found != nullptr, "instance (\"{}\") is not in the catalog", excerpt(instance));
        const Problem& canonical = non_null(problem, "problem").resolved->problem;
        const Device* device = context ? context->context.device.get() : nullptr;
        Requirements unused;
        const Verdict verdict =
            examine(*found, canonical, read_options(options, canonical, device), device, unused);
        if (!verdict) throw Failure(Status::kUnsupported, verdict.reason());
    });
}

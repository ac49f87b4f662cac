// The contract between core and a kernel.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>

#include "core/catalog/options.hpp"
#include "core/catalog/verdict.hpp"
#include "core/problem/problem.hpp"
#include "core/runtime/device.hpp"

namespace convops::core {

// Workspaces are handed to launches at a multiple of this.
inline constexpr int64_t kWorkspaceAlignment = 256;

struct Request {
    const Problem& problem;
    const Options& options;
    const Hardware& hardware;
};

// On zero-mean data, a sum may be off by 2^-24 times
//     error_factor * sum|x * w| + norm_factor * ||x|| * ||w||
// with the Euclidean norms of the result's window and filter.
struct Accuracy {
    double error_factor = 32;
    // A result depends on its own window alone. A transform shares errors and NaNs among
    // neighbours.
    bool direct = true;
    // Non-zero where operands are rounded to a scale that they share. A window or a filter that
    // holds an infinity may then give NaN.
    double norm_factor = 0;

    bool is_exact_on_small_integers() const { return direct && norm_factor == 0; }
};

// How well a CPU instance has shared its work out.
struct Balance {
    int64_t workers = 1;
    double imbalance = 1;  // the busiest worker's share, over an equal one
    double tile_fill = 1;  // the part of its register tiles that holds results
};

struct Requirements {
    double seconds = 0;  // the cost model's estimate, with any packing that a run must do
    int64_t workspace_bytes = 0;
    // When non-zero, the launch runs on packed weights. If the caller has plain ones, the plan
    // packs them into the workspace first.
    int64_t packed_bytes = 0;
    int64_t packed_format = 0;
    int64_t packing_workspace_bytes = 0;  // in host memory, and at most workspace_bytes
    Accuracy accuracy{};
    Balance balance{};
    // Nothing shows that it is right and quick on this hardware, so the cost model alone never
    // chooses it.
    bool unproven = false;
};

// What an instance knows of its requirements before it has chosen its blocking.
struct TimeBound {
    double least_seconds = 0;   // never above Requirements::seconds
    bool may_be_chosen = true;  // unless it is sure to refuse, or to be unproven
};

// A positive id for a format of packed weights, from all that decides where a weight goes. The
// family keeps apart arrangements that happen to have the same numbers.
inline int64_t packed_format_id(const Problem& problem, std::string_view family,
                                std::initializer_list<int64_t> layout = {}) {
    uint64_t id = mix_bits(static_cast<uint64_t>(problem.kind));
    for (const char letter : family) id = mix_bits(id ^ letter);
    for (const int64_t value : layout) id = mix_bits(id ^ value);
    for (const int64_t dim : problem.w.dims) id = mix_bits(id ^ dim);
    id = mix_bits(mix_bits(id ^ problem.groups) ^ static_cast<uint64_t>(problem.w.dtype));
    return static_cast<int64_t>(id >> 1) | 1;
}

// An instance, bound to one problem. Neither function allocates.
class Launch {
public:
    Launch() = default;
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;
    virtual ~Launch() = default;

    virtual void pack(const void* weights, void* packed, std::byte* workspace,
                      const Queue& queue) const = 0;
    virtual void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const = 0;
};

struct InstanceId {
    Backend backend;
    const char* isa;
    Kind kind;
    DType dtype;          // of Problem::source()
    Layout layout;        // likewise
    std::string variant;  // the family and its tile: "dense_6x64"
    // Otherwise its operands have one dtype, its padding is zeros, and its activation is no PReLU.
    bool is_versatile = false;
};

class Instance {
public:
    explicit Instance(InstanceId id);
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;
    virtual ~Instance() = default;

    const InstanceId& id() const { return id_; }
    const std::string& name() const { return name_; }
    size_t place() const { return place_; }  // in its catalog; the earlier wins a tie

    // Asked only of problems of the instance's kind, dtype and layout. Sets `requirements` if it
    // accepts.
    virtual Verdict check(const Request& request, Requirements& requirements) const = 0;

    // Far quicker than check, which it spares selection for instances that cannot win.
    virtual TimeBound time_bound(const Request&) const { return {}; }

    // Asked only after check has accepted. The launch may refer to the request's problem, which
    // outlives it.
    virtual std::unique_ptr<Launch> prepare(const Request& request) const = 0;

private:
    friend class Catalog;

    InstanceId id_;
    std::string name_;
    size_t place_ = 0;
};

// Makes an instance of a family and one configuration of it: a kernel and its tile. A family is a
// class with
//     static Verdict check(const Request&, const Config&);
//     static TimeBound time_bound(const Request&, const Config&);    // if it can bound its time
//     Family(const Request&, const Config&);    // chooses its blocking, cheaply
//     Verdict check_blocking() const;    // if some of its limits depend on that
//     Requirements requirements() const;
//     void make_tables();    // if a run needs some that are too dear to make for every check
//     void run(const Buffers&, std::byte* workspace, const Queue&) const;
//     void pack(const void* weights, void* packed, const Queue&) const;    // if it packs
// whose pack may take a workspace as run does.
template <class Family, class Config>
class InstanceOf final : public Instance {
public:
    InstanceOf(InstanceId id, const Config& config) : Instance(std::move(id)), config_(config) {}

    Verdict check(const Request& request, Requirements& requirements) const override {
        if (const Verdict verdict = Family::check(request, config_); !verdict) return verdict;
        const Family family(request, config_);
        if constexpr (requires { family.check_blocking(); }) {
            if (const Verdict verdict = family.check_blocking(); !verdict) return verdict;
        }
        requirements = family.requirements();
        return accept();
    }

    TimeBound time_bound(const Request& request) const override {
        if constexpr (requires { Family::time_bound(request, config_); }) {
            return Family::time_bound(request, config_);
        } else {
            return {.may_be_chosen = static_cast<bool>(Family::check(request, config_))};
        }
    }

    std::unique_ptr<Launch> prepare(const Request& request) const override {
        return std::make_unique<Bound>(request, config_);
    }

private:
    class Bound final : public Launch {
    public:
        Bound(const Request& request, const Config& config) : family_(request, config) {
            if constexpr (requires { family_.make_tables(); }) family_.make_tables();
        }

        void pack(const void* weights, void* packed, std::byte* workspace,
                  const Queue& queue) const override {
            if constexpr (requires { family_.pack(weights, packed, queue); }) {
                family_.pack(weights, packed, queue);
            } else if constexpr (requires { family_.pack(weights, packed, workspace, queue); }) {
                family_.pack(weights, packed, workspace, queue);
            }
        }

        void run(const Buffers& buffers, std::byte* workspace, const Queue& queue) const override {
            family_.run(buffers, workspace, queue);
        }

    private:
        Family family_;
    };

    Config config_;
};

}  // namespace convops::core

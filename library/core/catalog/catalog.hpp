// Every instance of a build, by name and by what it computes.
#pragma once

#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "core/catalog/instance.hpp"

namespace convops::core {

class Catalog {
public:
    // Instances whose ids differ only in their variant, so that one stands for all.
    using Variants = std::vector<const Instance*>;

    void add(std::unique_ptr<Instance> instance);

    template <class Family, class Config>
    void add(InstanceId id, const Config& config) {
        add(std::make_unique<InstanceOf<Family, Config>>(std::move(id), config));
    }

    // Null if there is none.
    const Instance* find(std::string_view name) const;

    // In the order of their names.
    std::vector<const Instance*> matching(const std::string& pattern) const;

    std::span<const Variants> serving(Backend backend, Kind kind, DType dtype) const;

private:
    std::map<std::string_view, std::unique_ptr<Instance>> by_name_;
    std::map<std::tuple<Backend, Kind, DType>, std::vector<Variants>> by_job_;
};

// Shell-style matching, with * and ?.
bool name_matches(const std::string& pattern, const std::string& name);

}  // namespace convops::core

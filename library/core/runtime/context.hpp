// A device with its catalog, tuning db and callbacks.
#pragma once

#include <memory>

#include "core/catalog/catalog.hpp"
#include "core/tuning/tuning_db.hpp"

namespace convops::core {

using Log = std::function<void(const std::string& line)>;

struct Context {
    const Catalog& catalog;
    std::shared_ptr<const Device> device;
    std::unique_ptr<TuningDb> db;
    ThreadPool pool;
    Log log;  // may be empty
};

}  // namespace convops::core

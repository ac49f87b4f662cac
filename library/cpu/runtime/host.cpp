#include "cpu/runtime/host.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <vector>

#include "core/catalog/options.hpp"

namespace convops::cpu {
namespace {

// Paths are strings here: libstdc++ 12 frees memory twice if it runs out while joining a path.

// The fields of the first processor in /proc/cpuinfo.
std::map<std::string, std::string> read_cpuinfo() {
    std::map<std::string, std::string> fields;
    std::ifstream file("/proc/cpuinfo");
    for (std::string line; std::getline(file, line) && !line.empty();) {
        const size_t colon = line.find(": ");
        if (colon == std::string::npos || colon == 0) continue;
        fields[line.substr(0, line.find_last_not_of(" \t", colon - 1) + 1)] =
            line.substr(colon + 2);
    }
    return fields;
}

// The numbers that a file begins with.
std::vector<int64_t> read_numbers(const std::string& path) {
    std::vector<int64_t> numbers;
    std::ifstream file(path);
    file.imbue(std::locale::classic());
    for (int64_t number = 0; file >> number;) numbers.push_back(number);
    return numbers;
}

// This process's cgroup and its ancestors, whose limits all apply, under versions 1 and 2.
std::vector<std::string> cgroup_folders(const std::string& controller) {
    std::vector<std::string> folders;
    std::ifstream file("/proc/self/cgroup");
    for (std::string line; std::getline(file, line);) {
        const size_t first = line.find(':');
        const size_t second = line.find(':', first + 1);
        if (second == std::string::npos) continue;
        const std::string names = line.substr(first + 1, second - first - 1);
        if (!names.empty() &&
            ("," + names + ",").find("," + controller + ",") == std::string::npos) {
            continue;
        }
        folders.push_back("/sys/fs/cgroup/" + names);
        const std::string own = folders.back() + line.substr(second + 1);
        while (folders.back().size() + 1 < own.size()) {
            folders.push_back(own.substr(0, own.find('/', folders.back().size() + 1)));
        }
    }
    return folders;
}

}  // namespace

bool host_has(std::string_view isa) {
#ifdef __x86_64__
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __builtin_cpu_supports("bmi2");
    if (isa == "avx2") return avx2;
    if (isa == "avx512bf16") return host_has("avx512") && __builtin_cpu_supports("avx512bf16");
    if (isa == "avx512") {
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512cd");
    }
#endif
    return isa == "baseline" || isa == "neon";  // NEON is built only for AArch64, which implies it
}

std::string host_model() {
    // Virtual machines give many generations one name, so the numbers are part of the model.
    std::map<std::string, std::string> info = read_cpuinfo();
    std::string model = "unknown processor";
    if (info.contains("CPU part")) {
        model = fmt::format("Arm {} part {}", info["CPU implementer"], info["CPU part"]);
    } else if (info.contains("model name")) {
        model = fmt::format("{} (family {}, model {})", info["model name"], info["cpu family"],
                            info["model"]);
    }
    std::ranges::replace_if(model, [](char c) { return c < ' ' || c > '~'; }, '?');
    return model;
}

core::Hardware host_hardware() {
    core::Hardware hardware;
#ifdef __x86_64__
    hardware.has_quick_pairs = __builtin_cpu_is("amd");
#endif
    for (int index = 0; index < 4; ++index) {
        const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
        const std::vector<int64_t> level = read_numbers(folder + "/level");
        const std::vector<int64_t> kibibytes = read_numbers(folder + "/size");
        if (level.empty() || kibibytes.empty()) continue;
        // Some processors report an L2 that a whole cluster shares.
        const int64_t bytes = std::clamp<int64_t>(kibibytes[0], 16, 2048) << 10;
        if (level[0] == 2) hardware.l2_bytes = bytes;
    }
    return hardware;
}

int64_t host_threads() {
    int64_t threads = std::min(omp_get_num_procs(), omp_get_max_threads());
    for (const std::string& folder : cgroup_folders("cpu")) {
        std::vector<int64_t> quota = read_numbers(folder + "/cpu.max");
        for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
            for (const int64_t number : read_numbers(folder + "/" + name)) quota.push_back(number);
        }
        if (quota.size() == 2 && quota[0] > 0 && quota[1] > 0) {
            threads = std::min(threads, core::ceil_div(quota[0], quota[1]));
        }
    }
    return std::clamp<int64_t>(threads, 1, core::kMaxThreads);
}

int64_t host_memory_bytes() {
    int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
    for (const std::string& folder : cgroup_folders("memory")) {
        for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
            for (const int64_t limit : read_numbers(folder + "/" + name)) {
                bytes = std::min(bytes, limit);
            }
        }
    }
    return bytes;
}

}  // namespace convops::cpu

// The cgroup's quota, read from trees that look like those of real systems.
#include "cpu/runtime/host.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "testing.hpp"

namespace convops::test {
namespace {

std::optional<int64_t> quota_with(const std::map<std::string, std::string>& files) {
    const auto root =
        std::filesystem::temp_directory_path() / ("convops-cgroup-" + std::to_string(getpid()));
    for (const auto& [name, text] : files) {
        std::filesystem::create_directories((root / name).parent_path());
        std::ofstream(root / name) << text << "\n";
    }
    const std::optional<int64_t> quota = cpu::cgroup_cpu_quota(root.string());
    std::filesystem::remove_all(root);
    return quota;
}

}  // namespace

TEST_CASE("a version 1 quota is found however its controllers are listed", "[cgroup]") {
    const auto [listed, folder] =
        GENERATE(std::pair{"cpuacct,cpu", "cpu"}, std::pair{"cpu,cpuacct", "cpu,cpuacct"},
                 std::pair{"cpu", "cpu"});
    const std::string group = std::string("sys/fs/cgroup/") + folder + "/job/";
    CHECK(quota_with({{"proc/self/cgroup", std::string("3:cpuset:/\n4:") + listed + ":/job"},
                      {group + "cpu.cfs_quota_us", "250000"},
                      {group + "cpu.cfs_period_us", "100000"}}) == 3);
}

TEST_CASE("the least version 2 quota of a group and its ancestors counts", "[cgroup]") {
    CHECK(quota_with({{"proc/self/cgroup", "0::/pod/job"},
                      {"sys/fs/cgroup/pod/cpu.max", "200000 100000"},
                      {"sys/fs/cgroup/pod/job/cpu.max", "max 100000"}}) == 2);
    CHECK(quota_with({{"proc/self/cgroup", "0::/"}}) == std::nullopt);
}

}  // namespace convops::test

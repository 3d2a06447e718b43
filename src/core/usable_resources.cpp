#include "core/usable_resources.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

namespace tenon {
namespace {

constexpr const char* groups_root = "/sys/fs/cgroup";

int affinity_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::thread::hardware_concurrency());  // more processors than the set can name
}

// A missing file, and "max" or -1 in place of the quota, all mean no limit.
int64_t within_quota(int64_t cores, std::istream& quota_file, std::istream& period_file) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) return cores;
  return std::min(cores, quota / period);
}

/// The folders of the process's control group of version 2, and of those above it.
std::vector<std::filesystem::path> control_groups() {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  groups.exceptions(std::ios::badbit);  // A line that there is no memory for is not the file's end.
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      folders.push_back(groups_root / group);
      if (!group.has_relative_path()) break;
    }
  }
  return folders;
}

size_t within_limit(size_t bytes, const std::filesystem::path& file) {
  size_t limit = 0;
  return std::ifstream(file) >> limit ? std::min(bytes, limit) : bytes;
}

}  // namespace

int usable_cores() {
  const std::filesystem::path root = groups_root;
  std::ifstream version_1_quota(root / "cpu/cpu.cfs_quota_us");
  std::ifstream version_1_period(root / "cpu/cpu.cfs_period_us");
  int64_t cores = within_quota(affinity_cores(), version_1_quota, version_1_period);
  for (const std::filesystem::path& group : control_groups()) {
    std::ifstream limit(group / "cpu.max");
    cores = within_quota(cores, limit, limit);
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

size_t usable_memory() {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  bytes = within_limit(bytes, std::filesystem::path(groups_root) / "memory/memory.limit_in_bytes");
  for (const std::filesystem::path& group : control_groups()) bytes = within_limit(bytes, group / "memory.max");
  return bytes;
}

}  // namespace tenon

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "conformance/check.hpp"
#include "opencl/compiler.hpp"
#include "opencl/device.hpp"
#include "opencl/networks.hpp"
#include "opencl/opencl.hpp"

namespace tenon::opencl {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  ~Cache() override { fs::remove_all(folder); }

  std::map<fs::path, fs::file_time_type> entries() const {
    std::map<fs::path, fs::file_time_type> all;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) all[entry.path()] = entry.last_write_time();
    return all;
  }

  /// Runs a small pooling, which has a few choices, and returns what is wrong with its result.
  std::string fault_with(Options options) const {
    Network net;
    const conformance::Case test =
        net.finish({net.compute(op::Pool{op::Pool::Function::max, {2, 1}}, {net.input({1, 3, 3, 4})})});
    options.try_emplace("cache", folder.string());
    return conformance::find_fault(*make_backend({.own = options}), test, conformance::reference_outputs(test), {})
        .value_or("");
  }

  const fs::path folder = fs::path(::testing::TempDir()) / ("tenon_opencl_cache_" + std::to_string(getpid()));
};

TEST_F(Cache, GivesBackOnlyWhatIsIntact) {
  const DiskCache cache(folder);
  EXPECT_EQ(cache.read("key"), std::nullopt);
  cache.write("key", "value");
  EXPECT_EQ(cache.read("key"), "value");
  EXPECT_EQ(cache.read("other key"), std::nullopt);
  ASSERT_EQ(entries().size(), 1);
  const fs::path file = entries().begin()->first;
  const auto size = static_cast<std::streamoff>(fs::file_size(file));
  for (std::streamoff at = 0; at < size; ++at) {
    std::fstream(file, std::ios::in | std::ios::out).seekp(at).put('#');
    EXPECT_EQ(cache.read("key"), std::nullopt) << "damaged at " << at;
    cache.write("key", "value");
    fs::resize_file(file, at);
    EXPECT_EQ(cache.read("key"), std::nullopt) << "cut at " << at;
    cache.write("key", "value");
  }
}

TEST_F(Cache, DropsItsOldestEntriesAndNothingElse) {
  const DiskCache cache(folder, 2500);
  cache.write("old", std::string(1000, 'a'));
  fs::last_write_time(entries().begin()->first, fs::file_time_type::clock::now() - std::chrono::hours(1));
  std::ofstream(folder / "notes.txt") << std::string(5000, 'b');
  cache.write("newer", std::string(1000, 'c'));
  cache.write("newest", std::string(1000, 'd'));
  EXPECT_FALSE(cache.read("old"));
  EXPECT_TRUE(cache.read("newer") && cache.read("newest"));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST_F(Cache, ServesTheNextLoadAndIsRebuiltIfDamaged) {
  EXPECT_EQ(fault_with({}), "");
  const auto written = entries();
  ASSERT_EQ(written.size(), 1);
  EXPECT_EQ(fault_with({}), "");
  EXPECT_EQ(entries(), written);

  const fs::path file = written.begin()->first;
  const uintmax_t half = fs::file_size(file) / 2;
  fs::resize_file(file, half);
  EXPECT_EQ(fault_with({}), "");
  EXPECT_GT(fs::file_size(file), half);
}

TEST_F(Cache, IsPassedOverIfItCannotBeWritten) {
  std::ofstream(folder) << "a file in the folder's place";
  EXPECT_EQ(fault_with({{"cache", (folder / "inside").string()}}), "");
}

TEST_F(Cache, ReplacesABinaryThatTheDriverRejects) {
  const auto device = Device::open();
  const DiskCache cache(folder);
  const std::string source = "kernel void k(global int* x) { *x = 1; }";
  const std::string key = "binary\n" + cache_key(device->driver(), {}) + source;
  cache.write(key, "no binary at all");
  EXPECT_EQ(build(device->driver(), {}, source, cache).getInfo<CL_PROGRAM_KERNEL_NAMES>(), "k");
  EXPECT_NE(cache.read(key).value(), "no binary at all");
}

TEST_F(Cache, KeepsWhatTheTunerFound) {
  EXPECT_EQ(fault_with({{"tune", "on"}}), "");
  const auto written = entries();
  EXPECT_EQ(written.size(), 2);
  EXPECT_EQ(fault_with({{"tune", "on"}}), "");
  EXPECT_EQ(fault_with({}), "");
  EXPECT_EQ(entries(), written);
}

}  // namespace
}  // namespace tenon::opencl

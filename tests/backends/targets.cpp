#include "backends/targets.hpp"

#include "cpu/cpu.hpp"
#include "ref/ref.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon::conformance {
namespace {

auto plugin(const std::string& id) {
  return [id] { return std::move(start_backends({.backends = {id}, .backend_paths = {TEST_PLUGINS}})[0].backend); };
}

void add_cpu(std::vector<Target>& targets) {
  const auto add = [&](std::string_view set, int threads, const std::string& suffix) {
    targets.push_back({"cpu_" + std::string(set) + suffix, [=] { return cpu::make_backend({threads}, set); }});
  };
  for (const std::string_view set : cpu::instruction_sets()) add(set, 1, "");
  add(cpu::instruction_sets().front(), 3, "_3_threads");
}

}  // namespace

std::vector<Target> targets() {
  std::vector<Target> all{{"ref", [] { return ref::make_backend({}); }}};
  add_cpu(all);
  // With `ref` behind the C interface, every operator and attribute has to cross it unharmed.
  all.push_back({"loaded_ref", plugin("loaded_ref"), false, 1.0 / 2});
  all.push_back({.name = "sample", .make = plugin("sample"), .may_refuse = true, .runs_networks = false});
#ifdef TENON_OPENCL
  // It gets few cases, since each distinct kernel takes about a second to compile on PoCL.
  all.push_back({"opencl", plugin("opencl"), true, 1.0 / 50});
#endif
  return all;
}

}  // namespace tenon::conformance

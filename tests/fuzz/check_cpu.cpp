// Runs the given share of the conformance suite on `cpu`. It is quicker to build than the command or the tests.
#include <cstdio>
#include <exception>
#include <string>

#include "tenon/conformance/suite.hpp"

int main(int argc, char** argv) try {
  const auto report = tenon::conformance::check_backend({.threads = 2}, {.share = argc > 1 ? std::stod(argv[1]) : 1});
  long long passed = 0;
  for (const auto& [name, tally] : report.groups) {
    passed += tally.passed;
    for (const std::string& fault : tally.faults) std::printf("%s: %s\n", name.c_str(), fault.c_str());
  }
  std::printf("%lld cases passed on %s, and %zu failed\n", passed, report.device.c_str(), report.fault_count());
  return passed > 0 && report.fault_count() == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

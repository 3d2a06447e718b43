// What libFuzzer calls.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "fuzz/target.hpp"
#include "tenon/core/error.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the names are libFuzzer's and ASan's
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace tenon::fuzz {
namespace {

const Target& find_target() {
  const char* name = std::getenv("TENON_FUZZ_TARGET");
  std::string names;
  for (const std::span<const Target> targets : {model_targets(), input_targets()}) {
    for (const Target& target : targets) {
      if (name != nullptr && target.name == name) return target;
      names.append(" ").append(target.name);
    }
  }
  std::fprintf(stderr, "Set TENON_FUZZ_TARGET to one of:%s\n", names.c_str());
  std::exit(2);
}

const Target& chosen() {
  static const Target& target = find_target();
  return target;
}

std::string_view text_of(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

size_t mutate(std::string_view content, std::string_view donor, std::span<uint8_t> result, uint32_t seed) {
  const auto changed = [&] {
    // The rest of the time, it is the encoding itself that is damaged.
    if (chosen().mutate != nullptr && seed % 8 != 0) {
      try {
        return chosen().mutate(content, donor, seed);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its bytes can still be changed
      }
    }
    if (donor.empty()) return mutate_bytes(std::string(content));
    return std::string(content.substr(0, seed % (content.size() + 1)))
        .append(donor.substr((seed >> 12) % donor.size()));
  }();
  const size_t size = std::min(changed.size(), result.size());
  std::copy_n(changed.begin(), size, result.begin());
  return size;
}

}  // namespace

std::string mutate_bytes(std::string bytes) {
  constexpr size_t most_growth = 64;
  const size_t size = bytes.size();
  bytes.resize(size + most_growth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

}  // namespace tenon::fuzz

#pragma GCC visibility push(default)
extern "C" {

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    return tenon::fuzz::chosen().run(tenon::fuzz::text_of(data, size)) ? 0 : -1;
  } catch (const tenon::Error&) {
    return 0;
  }
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  return tenon::fuzz::mutate(tenon::fuzz::text_of(data, size), {}, {data, most}, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor, size_t donor_size,
                                 uint8_t* result, size_t most, unsigned seed) {
  using tenon::fuzz::text_of;
  return tenon::fuzz::mutate(text_of(data, size), text_of(donor, donor_size), {result, most}, seed);
}

const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tenon::fuzz {

/// One parser under test. TENON_FUZZ_TARGET names the one to run.
struct Target {
  std::string_view name;
  /// May throw an `Error`, and nothing else. False means that the input is too slow to be worth keeping.
  bool (*run)(std::string_view content);
  /// Changes the content with knowledge of its format, perhaps by taking from `donor`, which may be empty. Throws an
  /// `Error` if it is too damaged for that.
  std::string (*mutate)(std::string_view content, std::string_view donor, uint32_t seed) = nullptr;
};

/// Of what the library loads, and of the other files that the command reads.
std::span<const Target> model_targets();
std::span<const Target> input_targets();

/// libFuzzer's own mutation, which draws on the strings and numbers that it has seen compared.
std::string mutate_bytes(std::string bytes);

}  // namespace tenon::fuzz

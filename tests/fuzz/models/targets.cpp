// Loads a model, and runs it on `cpu` and `ref` with tame inputs and then with wild ones.
#include <array>
#include <cstdlib>
#include <limits>
#include <random>

#include "core/convert_element.hpp"
#include "formats/tflite/metadata.hpp"
#include "formats/tflite/named_options.hpp"
#include "fuzz/models/outline.hpp"
#include "fuzz/models/planted_faults.hpp"
#include "fuzz/target.hpp"
#include "tenon/formats/annotations.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::fuzz {
namespace {

/// For each load and each run.
std::chrono::duration<double> patience() {
  static const char* const seconds = std::getenv("TENON_FUZZ_PATIENCE");
  return std::chrono::duration<double>(seconds == nullptr ? 0.25 : std::stod(seconds));
}

/// The file's length settles what the model leaves free, so that the fuzzer has a say in it.
Shape shape_for(Shape declared, size_t file_size) {
  constexpr std::array<int64_t, 8> sizes{1, 2, 3, 4, 5, 8, 16, 0};
  if (!is_ranked(declared)) declared.assign(file_size / sizes.size() % 5, free_dim);
  for (int64_t& size : declared) size = size == free_dim ? sizes[file_size % sizes.size()] : size;
  return declared;
}

void fill(Tensor& tensor, bool is_wild, std::minstd_rand& random) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  constexpr std::array numbers{0.0, 1.0, 2.0,  1.0,  -1.0,     -3.0,      7.0, 1e-40,
                               7e4, 3e9, -3e9, 1e38, infinity, -infinity, nan};
  with_type(tensor.info().type, [&]<class T>(T) {
    std::array<T, 31> pattern{};
    for (T& element : pattern) element = convert_element<T>(numbers[random() % (is_wild ? numbers.size() : 4)]);
    size_t index = 0;
    for (T& element : tensor.values<T>()) element = pattern[index++ % pattern.size()];
  });
}

/// False if it ran out of time.
bool run_on(const std::string& backend, std::string_view content) {
  const size_t memory_limit = (size_t{2} << 20) + 64 * content.size();
  const Model model = load(std::as_bytes(std::span(content)),
                           {.backends = {backend}, .threads = 1, .memory_limit = memory_limit, .timeout = patience()});
  std::vector<Tensor> inputs;
  size_t input_bytes = 0;
  for (const TensorSpec& spec : model.inputs()) {
    const TensorInfo info{spec.info.type, shape_for(spec.info.shape, content.size())};
    input_bytes += info.byte_count();
    if (input_bytes > memory_limit) return true;
    inputs.emplace_back(info);
  }
  Session session = model.session();
  std::minstd_rand random(content.size());
  for (const bool is_wild : {false, true}) {
    try {
      for (size_t index = 0; index < inputs.size(); ++index) {
        fill(inputs[index], is_wild, random);
        session.bind_input(index, inputs[index]);
      }
      session.run({.timeout = patience()});
      if (is_wild) session.describe();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::timeout) return false;
    }
  }
  return true;
}

bool run_model(std::string_view content) {
  try {
    return run_on("cpu", content) && run_on("ref", content);
  } catch (const Error& error) {
    return error.code() != ErrorCode::timeout;
  }
}

bool run_tflite(std::string_view content) {
  if (!run_model(content)) return false;
  read_annotations(std::as_bytes(std::span(content)));
  return true;
}

bool run_metadata(std::string_view content) {
  const auto bytes = std::as_bytes(std::span(content));
  try {
    tflite::read_pixel_scalings(bytes);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the other reader takes other paths through it
  }
  tflite::annotations_in(bytes);
  return true;
}

bool run_flexbuffer(std::string_view content) {
  const tflite::NamedOptions options(std::as_bytes(std::span(content)),
                                     {"T", "data_format", "ksize", "padding", "strides"});
  options.count("T");
  return true;
}

/// The blocks of a .tenon file lie at stated offsets, so its length stays. Most bytes are padding or a number's high
/// ones.
std::string mutate_compiled(std::string_view content, std::string_view /*donor*/, uint32_t seed) {
  constexpr std::array<char, 8> telling{0, 1, 2, 3, 8, 0x7F, '\x80', '\xFF'};
  std::minstd_rand random(seed);
  std::string changed(content);
  if (changed.empty()) return changed;
  const size_t filled = changed.find_first_not_of('\0', random() % changed.size());
  char& byte = changed[(filled + (random() % 2 == 0 ? 0 : random() % 12)) % changed.size()];
  byte = random() % 2 == 0 ? telling[random() % telling.size()] : static_cast<char>(byte + random() % 7 - 3);
  return changed;
}

template <auto Read, auto Fit, auto Write>
std::string mutate_model(std::string_view content, std::string_view donor, uint32_t seed) {
  Part model = Read(content);
  Part other = donor.empty() ? Part{} : Read(donor);
  change(model, donor.empty() ? nullptr : &other, seed);
  if (seed % 11 != 0) Fit(model);
  return Write(model);
}

}  // namespace

std::span<const Target> model_targets() {
  static constexpr Target all[] = {
      {"onnx", run_model, mutate_model<read_onnx, fit_onnx_constants, write_onnx>},
      {"tflite", run_tflite, mutate_model<read_tflite, fit_tflite_constants, write_tflite>},
      {"compiled", run_model, mutate_compiled},
      {"metadata", run_metadata},
      {"flexbuffer", run_flexbuffer},
      {"planted", plant_fault},
  };
  return all;
}

}  // namespace tenon::fuzz

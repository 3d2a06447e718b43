// The parsers of the files that the command takes besides models.
#include <algorithm>
#include <cstdlib>

#include "codecs/codecs.hpp"
#include "commands.hpp"
#include "files/label_file.hpp"
#include "files/npy.hpp"
#include "files/npz.hpp"
#include "files/read_file.hpp"
#include "files/text_tensor.hpp"
#include "files/write_file.hpp"
#include "fuzz/target.hpp"
#include "pictures/picture.hpp"
#include "tenon/formats/onnx_tensor.hpp"

// These stand in for the command's own, so that a "path" is the file's content and nothing is written.
std::string tenon::cli::read_file(const std::string& path) { return path; }
void tenon::cli::write_file(const std::string& /*path*/, std::string_view /*content*/) {}

namespace tenon::fuzz {
namespace {

/// For a parser that needs nothing but the content, and is quick on all of it.
template <auto Parse>
bool parse(std::string_view content) {
  Parse(content);
  return true;
}

void npy(std::string_view content) {
  if (!cli::is_npy(content)) return;
  const Tensor tensor = cli::parse_npy(content);
  if (!std::ranges::equal(cli::parse_npy(cli::to_npy(tensor)).bytes(), tensor.bytes())) std::abort();
}

void onnx_tensor(std::string_view content) { read_onnx_tensor(std::as_bytes(std::span(content))); }

/// The length chooses what the model wants.
void text_tensor(std::string_view content) {
  constexpr size_t types = static_cast<size_t>(DataType::boolean) + 1;
  cli::parse_text_tensor(content, static_cast<DataType>(content.size() % types), content.size() / types % 2 == 0);
}

void picture(std::string_view content) {
  if (cli::is_picture(content)) cli::decode_picture(content);
}

/// The command gives libsndfile nothing else.
void wav(std::string_view content) {
  if (content.size() >= 12 && content.starts_with("RIFF") && content.substr(8, 4) == "WAVE") cli::decode_wav(content);
}

void lifetimes(std::string_view content) {
  cli::execute(cli::PlanCommand{.file = std::string(content), .output = {}, .capacity = {}, .seconds = 0.002});
}

}  // namespace

std::span<const Target> input_targets() {
  static constexpr Target all[] = {
      {"labels", parse<cli::parse_labels>},
      {"lifetimes", parse<lifetimes>},
      {"npy", parse<npy>},
      {"npz", parse<cli::parse_npz>},
      {"onnx_tensor", parse<onnx_tensor>},
      {"picture", parse<picture>},
      {"text_tensor", parse<text_tensor>},
      {"wav", parse<wav>},
  };
  return all;
}

}  // namespace tenon::fuzz

#include "inputs/input_file.hpp"

#include <algorithm>
#include <filesystem>

#include "files/npy.hpp"
#include "files/npz.hpp"
#include "files/read_file.hpp"
#include "files/text_tensor.hpp"
#include "messages.hpp"
#include "tenon/core/spelling.hpp"
#include "tenon/formats/onnx_tensor.hpp"

namespace tenon::cli {
namespace {

bool is_wav(std::string_view content) {
  return content.size() >= 12 && content.starts_with("RIFF") && content.substr(8, 4) == "WAVE";
}

/// Protobuf has no signature. Writers start with the sizes, packed or one by one, and then the type.
bool may_be_onnx_tensor(std::string_view content) {
  const auto byte_at = [&](size_t at) { return at < content.size() ? static_cast<unsigned char>(content[at]) : 0; };
  constexpr int size_tag = 0x08;
  constexpr int packed_sizes_tag = 0x0A;
  constexpr int type_tag = 0x10;
  size_t at = byte_at(0) == packed_sizes_tag ? 2 + byte_at(1) : 0;
  while (byte_at(at) == size_tag) {
    while (byte_at(++at) >= 0x80) continue;
    ++at;
  }
  return byte_at(at) == type_tag;
}

std::vector<InputFile> arrays_in(std::string_view content) {
  std::vector<NamedTensor> arrays = parse_npz(content);
  std::vector<InputFile> files;
  for (auto& [name, tensor] : arrays) {
    const bool is_positional = name == fmt::format("arr_{}", files.size());  // as numpy.savez names them
    files.push_back({std::move(tensor), std::move(name), arrays.size() > 1 && !is_positional});
  }
  return files;
}

std::vector<InputFile> only(InputFile file) {
  std::vector<InputFile> files;
  files.push_back(std::move(file));
  return files;
}

std::vector<InputFile> read_argument(const FileArgument& argument) {
  std::vector<InputFile> files = parse_input_file(read_file(argument.path));
  if (!argument.name) return files;
  const auto chosen = files.size() == 1 ? files.begin() : std::ranges::find(files, *argument.name, &InputFile::name);
  if (chosen == files.end()) fail("none of its {} arrays is named \"{}\"", files.size(), *argument.name);
  return only({std::move(chosen->content), *argument.name, true});
}

std::optional<size_t> find_spec(std::span<const TensorSpec> specs, std::string_view name) {
  auto found = std::ranges::find(specs, name, &TensorSpec::name);
  if (found == specs.end() && !name.empty()) {
    found = std::ranges::find_if(
        specs, [&](const TensorSpec& spec) { return spec.alias == name || array_name(spec.name) == name; });
  }
  return found == specs.end() ? std::nullopt : std::optional<size_t>(found - specs.begin());
}

}  // namespace

std::vector<InputFile> parse_input_file(std::string content) {
  if (is_npy(content)) return only({parse_npy(content)});
  if (is_npz(content)) return arrays_in(content);
  if (is_wav(content)) return only({decode_wav(content)});
  if (is_text(content)) return only({Text{std::move(content)}});
  if (is_picture(content)) return only({decode_picture(content)});
  if (may_be_onnx_tensor(content)) {
    auto [name, tensor] = read_onnx_tensor(std::as_bytes(std::span(content)));
    return only({std::move(tensor), std::move(name)});
  }
  fail("this is not a PNG, JPEG, BMP, WAV, .npy, .npz or ONNX .pb file, nor UTF-8 text; convert it to one of these");
}

FileArgument::FileArgument(const std::string& argument) : path(argument) {
  std::error_code ignored;
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || std::filesystem::exists(argument, ignored)) return;
  name = argument.substr(0, equals);
  path = argument.substr(equals + 1);
}

std::vector<InputFile> read_input_files(std::span<const FileArgument> arguments) {
  std::vector<InputFile> files;
  for (const FileArgument& argument : arguments) {
    for (InputFile& file : about(argument.path, [&] { return read_argument(argument); })) {
      file.path = argument.path;
      files.push_back(std::move(file));
    }
  }
  return files;
}

std::string describe_specs(std::span<const TensorSpec> specs, std::string_view kind) {
  std::string text;
  for (const TensorSpec& spec : specs) {
    text += fmt::format("{}\"{}\" ({})", text.empty() ? "" : ", ", spec.name, to_string(spec.info));
  }
  return fmt::format("the model {} {}", kind == "input" ? "takes" : "gives", text.empty() ? "nothing" : text);
}

size_t position_of(std::span<const TensorSpec> specs, std::string_view name, std::string_view kind) {
  if (const std::optional<size_t> position = find_spec(specs, name)) return *position;
  std::vector<std::string> names;
  for (const TensorSpec& spec : specs) names.insert(names.end(), {spec.name, spec.alias});
  std::erase(names, "");
  fail("there is no {} \"{}\"; {}{}", kind, name, describe_specs(specs, kind), did_you_mean(name, names));
}

std::vector<const InputFile*> assign_files(std::span<const TensorSpec> specs, std::span<const InputFile> files,
                                           std::string_view kind) {
  std::vector<const InputFile*> assigned(specs.size());
  std::vector<const InputFile*> unnamed;
  for (const InputFile& file : files) {
    if (!file.must_match && (file.name.empty() || !find_spec(specs, file.name))) {
      unnamed.push_back(&file);
      continue;
    }
    const InputFile*& place = assigned[about(file.path, [&] { return position_of(specs, file.name, kind); })];
    if (place != nullptr) {
      fail("{} \"{}\" is given twice, in {} and {}; choose with NAME=FILE", kind, file.name, place->path, file.path);
    }
    place = &file;
  }
  if (files.size() != specs.size()) {
    fail("{}; give one file or array for each {}, not {} in all", describe_specs(specs, kind), kind, files.size());
  }
  auto next = unnamed.begin();
  for (const InputFile*& place : assigned) {
    if (place == nullptr) place = *next++;
  }
  return assigned;
}

}  // namespace tenon::cli

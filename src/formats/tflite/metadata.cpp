#include "formats/tflite/metadata.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "formats/tflite/flat_buffer.hpp"

namespace tenon::tflite {
namespace {

// The fields on the way from the root table to an input's normalization.
constexpr int subgraphs_field = 3;
constexpr int inputs_field = 2;
constexpr int process_units_field = 4;
constexpr int options_type_field = 0;
constexpr int options_field = 1;
constexpr int mean_field = 0;
constexpr int deviation_field = 1;
constexpr uint8_t normalization_tag = 1;
// Those on the way to a tensor's sample rate and label files.
constexpr int outputs_field = 3;
constexpr int content_field = 3;
constexpr int properties_type_field = 0;
constexpr int properties_field = 1;
constexpr int sample_rate_field = 0;
constexpr uint8_t audio_tag = 4;
constexpr int files_field = 6;
constexpr int file_name_field = 0;
constexpr int file_type_field = 2;
constexpr uint8_t axis_labels_tag = 2;
constexpr uint8_t value_labels_tag = 3;

std::optional<PixelScaling> read_scaling(const FlatTable& input) {
  for (const FlatTable& unit : input.tables(process_units_field)) {
    if (unit.scalar<uint8_t>(options_type_field) != normalization_tag) continue;
    const std::optional<FlatTable> options = unit.table(options_field);
    if (!options) continue;
    PixelScaling scaling{options->list<float>(mean_field), options->list<float>(deviation_field)};
    if (scaling.mean.empty() || scaling.deviation.empty() ||
        !std::ranges::all_of(scaling.mean, [](float mean) { return std::isfinite(mean); }) ||
        !std::ranges::all_of(scaling.deviation, [](float deviation) { return std::isnormal(deviation); })) {
      return std::nullopt;
    }
    return scaling;
  }
  return std::nullopt;
}

Annotation read_annotation(const FlatTable& tensor) {
  Annotation annotation;
  const std::optional<FlatTable> content = tensor.table(content_field);
  if (content && content->scalar<uint8_t>(properties_type_field) == audio_tag) {
    const std::optional<FlatTable> audio = content->table(properties_field);
    if (const uint32_t rate = audio ? audio->scalar<uint32_t>(sample_rate_field) : 0) annotation.sample_rate = rate;
  }
  for (const FlatTable& file : tensor.tables(files_field)) {
    const auto type = file.scalar<uint8_t>(file_type_field);
    std::string& name = type == axis_labels_tag ? annotation.axis_labels : annotation.value_labels;
    // Later files of a type are translations of the first.
    if (!name.empty() || (type != axis_labels_tag && type != value_labels_tag)) continue;
    name = file.text(file_name_field);
    file.count_reading(name.size());
  }
  return annotation;
}

/// Calls `read` on the table that describes the main subgraph, if there is one.
template <class Read>
void with_main_subgraph(std::span<const std::byte> metadata, const Read& read) {
  if (metadata.empty()) return;
  const std::vector<std::byte> aligned(metadata.begin(), metadata.end());
  try {
    FlatBuffer buffer(aligned);
    const std::vector<FlatTable> subgraphs = buffer.root().tables(subgraphs_field);
    if (!subgraphs.empty()) read(subgraphs.front());
  } catch (const Error& error) {
    fail_in("the model's metadata", error);
  }
}

}  // namespace

std::vector<std::optional<PixelScaling>> read_pixel_scalings(std::span<const std::byte> metadata) {
  std::vector<std::optional<PixelScaling>> scalings;
  with_main_subgraph(metadata, [&](const FlatTable& subgraph) {
    for (const FlatTable& input : subgraph.tables(inputs_field)) scalings.push_back(read_scaling(input));
  });
  return scalings;
}

Annotations annotations_in(std::span<const std::byte> metadata) {
  Annotations annotations;
  with_main_subgraph(metadata, [&](const FlatTable& subgraph) {
    for (const FlatTable& input : subgraph.tables(inputs_field)) annotations.inputs.push_back(read_annotation(input));
    for (const FlatTable& output : subgraph.tables(outputs_field))
      annotations.outputs.push_back(read_annotation(output));
  });
  return annotations;
}

}  // namespace tenon::tflite

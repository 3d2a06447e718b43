#include "tenon/formats/annotations.hpp"

#include "core/fail.hpp"
#include "core/mapped_file.hpp"
#include "core/shared_file.hpp"
#include "formats/compiled/container.hpp"
#include "formats/tflite/import.hpp"
#include "formats/tflite/metadata.hpp"
#include "formats/tflite/model_file.hpp"

namespace tenon {

Annotations read_annotations(std::span<const std::byte> content) {
  if (compiled::is_compiled(content)) {
    const compiled::Container container(content);
    if (tflite::recognizes(container.source().model)) content = container.model();
  }
  if (!tflite::recognizes(content)) return {};
  return tflite::annotations_in(tflite::ModelFile(content).metadata(tflite::metadata_name));
}

Annotations read_annotations(const std::filesystem::path& model) {
  try {
    OpenFile file(model);
    if (!compiled::is_worth_sharing(file)) return read_annotations(MappedFile(file).bytes());
    const SharedFile shared(std::move(file), std::make_shared<MemoryBudget>(std::nullopt));
    return read_annotations(shared.bytes());
  } catch (const Error& error) {
    fail_in(model.string(), error);
  }
}

}  // namespace tenon

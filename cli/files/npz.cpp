#include "files/npz.hpp"

#include <algorithm>
#include <set>

#include "codecs/codecs.hpp"
#include "files/npy.hpp"
#include "messages.hpp"

namespace tenon::cli {

bool is_npz(std::string_view content) { return content.starts_with("PK\3\4") || content.starts_with("PK\5\6"); }

std::vector<NamedTensor> parse_npz(std::string_view content) {
  std::vector<NamedTensor> arrays;
  for (ZipEntry& entry : parse_zip(content)) {
    if (!is_npy(entry.content)) fail("\"{}\" in this zip archive is no NumPy array; unpack the archive", entry.name);
    Tensor tensor = about(entry.name, [&] { return parse_npy(entry.content); });
    if (entry.name.ends_with(".npy")) entry.name.resize(entry.name.size() - 4);
    arrays.push_back({std::move(entry.name), std::move(tensor)});
  }
  if (arrays.empty()) fail("the archive holds no array");
  return arrays;
}

std::string array_name(std::string_view tensor_name) {
  std::string name = printable(tensor_name.substr(0, 1000));
  std::ranges::replace(name, '\\', '_');
  if (name.starts_with('/') || name.find("../") != std::string::npos) std::ranges::replace(name, '/', '_');
  return name;
}

std::string to_npz(std::span<const NamedTensor> tensors) {
  std::vector<ZipEntry> entries;
  std::set<std::string> taken;
  for (const NamedTensor& named : tensors) {
    std::string name = array_name(named.name);
    while (!taken.insert(name).second) name += fmt::format("_{}", taken.size());
    entries.push_back({name + ".npy", to_npy(named.tensor)});
  }
  return to_zip(entries);
}

}  // namespace tenon::cli

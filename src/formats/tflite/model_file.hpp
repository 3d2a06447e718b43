// The tables of a .tflite file, verified and turned into plain data.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/tflite/flat_buffer.hpp"
#include "formats/tflite/subgraph.hpp"

namespace tenon::tflite {

/// One of the functions that a file offers.
struct Signature {
  using Names = std::multimap<int32_t, std::string>;  ///< by tensor index

  std::string key;
  size_t subgraph = 0;
  Names inputs;
  Names outputs;
};

/// Refers to a file's bytes, and must outlast what it returns.
class ModelFile {
 public:
  explicit ModelFile(std::span<const std::byte> content);

  /// The first is the main one.
  Subgraph subgraph(size_t index) const;
  std::vector<Signature> signatures() const;
  /// The bytes stored under this name, or none.
  std::span<const std::byte> metadata(std::string_view name) const;

 private:
  std::span<const std::byte> buffer(uint32_t index) const;
  ParsedTensor read_tensor(const FlatTable& table, std::string_view name) const;

  FlatBuffer flat_buffer_;
  FlatTable model_;
  std::vector<std::span<const std::byte>> buffers_;
  std::vector<FlatTable> operator_codes_;
  std::vector<FlatTable> subgraphs_;
};

}  // namespace tenon::tflite

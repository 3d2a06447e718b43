// The tables of a .tflite file, verified and turned into plain data.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/tflite/flat_buffer.hpp"
#include "formats/tflite/node.hpp"
#include "tenon/graph/constant.hpp"

namespace tenon::tflite {

struct FileTensor {
  std::string_view name;
  TensorInfo info;  ///< with free dimensions where the shape's signature has them
  /// What holds whatever the model's inputs are. A shape without a signature may be stale in all but its rank.
  Shape certain_shape;
  Encoding encoding = Encoding::plain;
  bool is_variable = false;  ///< the state of a recurrent cell, which its operator updates in place
  Constant data;             ///< a constant's bytes: dense, unpacked, and of the right size
  std::string refusal;       ///< why Tenon cannot hold this tensor; empty if it can
};

struct FileOperator {
  std::string type;
  int version;
  std::vector<int32_t> inputs;  ///< valid tensor indices, or `omitted`
  std::vector<int32_t> outputs;
  FlatTable table;
};

/// The index that stands for an optional input which is left out.
inline constexpr int32_t omitted = -1;

struct Subgraph {
  std::vector<FileTensor> tensors;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<FileOperator> operators;
};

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
  void describe_tensor(const FlatTable& table, FileTensor& tensor) const;

  FlatBuffer flat_buffer_;
  FlatTable model_;
  std::vector<std::span<const std::byte>> buffers_;
  std::vector<FlatTable> operator_codes_;
  std::vector<FlatTable> subgraphs_;
};

/// Throws `unsupported` if the operator sets an option that the layout lacks.
Options read_options(const FileOperator& op, const OptionLayout& layout);

}  // namespace tenon::tflite

// The parts of an .onnx file that bear on its results. Views point into the file; names are checked to be UTF-8.
// Nothing here recurses: a nested graph stays as bytes until a translation asks for it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/core/shape.hpp"

namespace tenon::onnx {

struct TensorMessage {
  std::string_view name;
  int64_t element_type = 0;
  Shape shape;
  bool is_external = false;
  std::string_view location;  ///< of external data: a file, and a range of it in decimal digits
  std::optional<std::string_view> offset;
  std::optional<std::string_view> length;
  bool is_segment = false;
  // One of these holds the elements.
  std::string_view raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
};

struct SparseMessage {
  TensorMessage values;
  TensorMessage indices;  ///< flat positions, or a row of coordinates for each value
  Shape shape;
};

struct AttributeMessage {
  enum class Kind : int64_t {
    none = 0,
    real = 1,
    integer = 2,
    text = 3,
    tensor = 4,
    graph = 5,
    reals = 6,
    integers = 7,
    texts = 8,
    sparse = 11
  };

  std::string_view name;
  Kind kind = Kind::none;  ///< may be a number that is not listed
  float real = 0;
  int64_t integer = 0;
  std::string_view text;
  std::string_view message;  ///< for `parse_tensor`, `parse_sparse` or `parse_graph`
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
  std::string_view reference;  ///< in a function: the name of the caller's attribute that gives the value
  size_t encoded_size = 0;
};

/// Searches a list that is sorted by name, as the parser leaves them. Null if there is none.
const AttributeMessage* find_attribute(std::span<const AttributeMessage> attributes, std::string_view name);

struct NodeMessage {
  std::string_view name;
  std::string_view domain;  ///< empty for ONNX's own operators
  std::string_view operator_name;
  std::string_view overload;             ///< tells functions of one name apart
  std::vector<std::string_view> inputs;  ///< An empty name leaves an optional one out.
  std::vector<std::string_view> outputs;
  std::vector<AttributeMessage> attributes;
};

/// The operator's name, after its domain and a dot if it has one.
std::string qualified_name(const NodeMessage& node);
/// The start of a name that may be long, for every node that comes from its bearer to have a copy of.
std::string shortened(std::string_view name);
/// What messages call the node. Nodes need not have names, but their outputs do.
std::string label_of(const NodeMessage& node);

/// A graph's input or output, or what it declares of another value.
struct PortMessage {
  std::string_view name;
  bool is_tensor = true;
  int64_t element_type = 0;  ///< 0 if it is not declared
  Shape shape = {unknown_rank};
};

struct GraphMessage {
  std::vector<NodeMessage> nodes;
  std::vector<TensorMessage> initializers;
  std::vector<PortMessage> inputs;
  std::vector<PortMessage> outputs;
  std::vector<SparseMessage> sparse_initializers;
  std::vector<PortMessage> inner_values;
};

/// An operator's domain and name.
using OperatorKey = std::pair<std::string_view, std::string_view>;

/// Versions, by domain.
using Opsets = std::map<std::string_view, int64_t>;

struct FunctionMessage {
  GraphMessage body;
  Opsets opsets;
  std::set<std::string_view> parameters;  ///< the names of its attributes
  std::vector<AttributeMessage> defaults;
  size_t encoded_size = 0;
};

struct ModelMessage {
  GraphMessage graph;
  Opsets opsets;
  std::map<std::pair<OperatorKey, std::string_view>, FunctionMessage> functions;  ///< by operator and overload
};

ModelMessage parse_model(std::string_view bytes);
GraphMessage parse_graph(std::string_view bytes);
TensorMessage parse_tensor(std::string_view bytes);
SparseMessage parse_sparse(std::string_view bytes);

}  // namespace tenon::onnx

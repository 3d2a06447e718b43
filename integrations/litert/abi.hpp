// The layouts of LiteRT's C interface, as far as the delegate needs them. LiteRT only ever adds fields at the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::litert::abi {

enum class Status : int32_t { ok, error };

/// `TfLiteIntArray` and `TfLiteFloatArray`: the elements follow the count.
template <class T>
struct List {
  int32_t count;
};
using Integers = List<int32_t>;

/// None for null.
template <class T>
std::span<const T> elements(const List<T>* list) {
  static_assert(sizeof(T) == sizeof(List<T>));
  if (list == nullptr) return {};
  return {reinterpret_cast<const T*>(list + 1), static_cast<size_t>(list->count)};
}

/// `TfLiteAllocationType`
enum class Storage : int32_t {
  constant = 1,
  dynamic = 4,   ///< on the heap, and sized as its node runs
  prepared = 5,  ///< on the heap, and filled as its node is prepared, for later nodes to rely on as they are
};

/// `TfLiteQuantizationType`
enum class QuantizationKind : int32_t { none, affine };

/// `TfLiteAffineQuantization`
struct AffineQuantization {
  const List<float>* scales;
  const Integers* zero_points;
  int32_t axis;
};

/// `TfLiteDimensionMetadata`
struct SparseLevel {
  int32_t is_compressed;
  int32_t dense_size;
  const Integers* segments;
  const Integers* indices;
};

/// `TfLiteSparsity`
struct Sparsity {
  const Integers* traversal_order;
  const Integers* block_map;
  const SparseLevel* levels;
  int32_t level_count;
};

struct Context;
struct Delegate;

/// `TfLiteTensor`. They lie in one array, so its size matters too.
struct Tensor {
  int32_t type;
  std::byte* data;
  const Integers* shape;
  float scale;
  int32_t zero_point;
  Storage storage;
  size_t byte_count;
  const void* allocation;
  const char* name;
  Delegate* delegate;
  int32_t buffer_handle;
  bool is_stale;
  bool is_variable;
  QuantizationKind quantization_kind;
  const AffineQuantization* quantization;  ///< or a struct of another kind
  const Sparsity* sparsity;
  const Integers* signature;
};
static_assert(sizeof(Tensor) == 112 && offsetof(Tensor, quantization_kind) == 80);

/// The start of `TfLiteNode`.
struct Node {
  const Integers* inputs;
  const Integers* outputs;
  const Integers* intermediates;
  const Integers* temporaries;
  void* kernel;            ///< its registration's own data
  const void* parameters;  ///< a built-in operator's struct, or for a delegate's node, its `Partition`
  const std::byte* custom_options;
  int32_t custom_option_bytes;
  Delegate* delegate;
};

/// `TfLiteRegistration`
struct Registration {
  void* (*init)(Context*, const char*, size_t) = nullptr;
  void (*free)(Context*, void* kernel) = nullptr;
  Status (*prepare)(Context*, Node*) = nullptr;
  Status (*invoke)(Context*, Node*) = nullptr;
  void* profiling_string = nullptr;
  int32_t builtin_code = 0;
  const char* custom_name = nullptr;
  int32_t version = 1;
  void* external_registration = nullptr;
  void* asynchronous_kernel = nullptr;
  uint64_t in_place_flags = 0;
};

/// `TfLiteDelegateParams`
struct Partition {
  Delegate* delegate;
  const Integers* nodes;
  const Integers* inputs;
  const Integers* outputs;
};

/// The start of `TfLiteContext`, which stands for one subgraph. Only a delegate's `prepare` may look at nodes,
/// partitions and other subgraphs.
struct Context {
  size_t tensor_count;
  Status (*get_plan)(Context*, const Integers** nodes);
  Tensor* tensors;
  void* subgraph;
  /// Takes over `shape`, which is from `malloc`.
  Status (*resize)(Context*, Tensor*, Integers* shape);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const Integers* nodes, Delegate*);
  int32_t threads;
  void* get_external_context;
  void* set_external_context;
  bool allows_float16;
  void* profiler;
  void* buffer_functions[4];
  void* resize_explicitly;
  Status (*preview_partitions)(Context*, const Integers* nodes, const Partition** partitions, int* count);
  void* get_tensor;
  void* get_evaluation_tensor;
  void* get_metadata;
  Status (*acquire_subgraph)(Context*, int index, Context** acquired);
  Status (*release_subgraph)(Context*, int index);
};

inline constexpr int64_t allows_dynamic_tensors = 1;

/// `TfLiteDelegate`
struct Delegate {
  void* data;
  Status (*prepare)(Context*, Delegate*);
  void* buffer_handle_functions[3];
  int64_t flags;
  void* opaque_builder;
};

}  // namespace tenon::litert::abi

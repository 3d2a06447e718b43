/* The C interface between Tenon, the host, and a backend in a shared library. In C++, use plugin.hpp instead.
 *
 * The library exports `tenon_plugin`, and its file is named ID.so. Once accepted, it stays loaded. The functions here
 * mirror those of backend.hpp and factory.hpp, whose rules of threading and lifetime they share. None may throw.
 *
 * Versions: the major ones must match, and the plug-in's minor must not be newer than the host's. A minor version only
 * adds fields to the end of a struct that starts with `size`; the host takes those that a plug-in lacks as zero.
 * Operators, attributes and element types go by name, and grow without a new version: decline what you do not know.
 *
 * Unless said otherwise, whatever the host passes lasts only for the call, and what it asks for starts as zero. */
#ifndef TENON_BACKEND_PLUGIN_H
#define TENON_BACKEND_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#include "tenon/core/c_types.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

#define TENON_ABI_MAJOR 1
#define TENON_ABI_MINOR 0

/* Graphs. operators.hpp defines the operators, and operator_fields.hpp names their attributes. */

typedef struct TenonAbiTensor {
  size_t size;
  size_t id;        /* below the partition's `tensor_count` */
  const char* type; /* NumPy's name, such as "float32" */
  size_t rank;
  const int64_t* shape;
  size_t byte_count;

  size_t scale_count; /* 0 without quantization, 1 for the whole tensor, or else one for each index along `axis` */
  const float* scales;
  const int32_t* zero_points;
  int32_t axis;

  uint64_t constant_id; /* 0 unless it is a constant; those of one id have the same bytes */
  const void* data;     /* a constant's, in the host's own copy */
  /* Keeps `data` beyond the call. Where that cannot be, as in a model's file, this or its result's `object` is null:
   * then copy or pack the data. */
  TenonOwner (*retain)(const struct TenonAbiTensor* tensor);
} TenonAbiTensor;

/* What an attribute's `values` are. */
enum {
  TENON_ABI_INTEGER,  /* one int64_t; also a flag, as 0 or 1 */
  TENON_ABI_REAL,     /* one double */
  TENON_ABI_TEXT,     /* chars, with a 0 after the last; also a choice such as "max", or raw bytes */
  TENON_ABI_INTEGERS, /* any number of int64_t */
  TENON_ABI_REALS,    /* any number of doubles */
  TENON_ABI_TEXTS     /* any number of TenonAbiAttribute, each a TEXT with an empty name */
};

/* A quantization NAME comes as NAME.scales, NAME.zero_points and NAME.axis. The operator "Custom" has its `name`, its
 * raw bytes as `attributes`, and each named attribute as attributes.NAME. */
typedef struct TenonAbiAttribute {
  const char* name;
  int32_t kind;
  size_t count;
  const void* values;
} TenonAbiAttribute;

typedef struct TenonAbiNode {
  size_t size;
  const char* op;   /* such as "Conv" or "Unary" */
  const char* name; /* for messages */
  size_t attribute_count;
  const TenonAbiAttribute* attributes;
  size_t input_count;
  const TenonAbiTensor* const* inputs;
  size_t output_count;
  const TenonAbiTensor* const* outputs;
} TenonAbiNode;

/* Claimed nodes, each after those that it reads. */
typedef struct TenonAbiPartition {
  size_t size;
  size_t tensor_count;
  size_t node_count;
  const TenonAbiNode* const* nodes;
  size_t input_count;
  const TenonAbiTensor* const* inputs;
  const int64_t* const* input_strides; /* in bytes; each is null unless `reads_strided` agreed to it */
  size_t output_count;
  const TenonAbiTensor* const* outputs;
} TenonAbiPartition;

/* Memory. */

enum { TENON_ABI_READ = 1, TENON_ABI_WRITE = 2 };

/* A range of a factory's memory. In host memory, it starts at (char*)native + offset. */
typedef struct TenonAbiMemory {
  void* native;
  size_t offset;
  size_t size;
  void* token; /* whatever the factory put here; it comes back with every part of the range */
} TenonAbiMemory;

/* Work that a device may still be doing. */
typedef struct TenonAbiFence {
  size_t size;
  void* self;
  TenonOwner owner;
  /* Sets `done` if the work has ended. With `block`, it returns only then. */
  TenonStatus (*wait)(void* self, int32_t block, int32_t* done);
} TenonAbiFence;

/* A kind of memory of the plug-in's own. It may outlive its backend. */
typedef struct TenonAbiFactory {
  size_t size;
  void* self;       /* backends that give the same one share their memory */
  TenonOwner owner; /* of `self` */
  const char* id;
  void* context;
  uint32_t imports; /* sets of sources */
  uint32_t exports;
  int32_t sub_tensors;

  TenonStatus (*allocate)(void* self, size_t bytes, TenonAbiMemory* memory);
  /* Called once for whatever `allocate` or `import_memory` gave. */
  void (*release)(void* self, const TenonAbiMemory* memory);

  /* Give the first two, or the second two, or all four. */
  TenonStatus (*map)(void* self, const TenonAbiMemory* memory, uint32_t access, void** mapped);
  void (*unmap)(void* self, const TenonAbiMemory* memory, void* mapped);
  TenonStatus (*write)(void* self, const TenonAbiMemory* memory, const void* from);
  TenonStatus (*read)(void* self, const TenonAbiMemory* memory, void* to);

  /* The rest are optional. */
  TenonStatus (*finish)(void* self);
  TenonStatus (*import_memory)(void* self, const TenonExternalMemory* external, TenonAbiMemory* memory);
  TenonStatus (*export_memory)(void* self, const TenonAbiMemory* memory, uint32_t source,
                               TenonExternalMemory* external);
  TenonStatus (*begin_use)(void* self, const TenonAbiMemory* memory, const TenonExternalMemory* origin,
                           uint32_t access);
  TenonStatus (*end_use)(void* self, const TenonAbiMemory* memory, const TenonExternalMemory* origin, uint32_t access);
  /* OK, or UNSUPPORTED with the reason why `import_memory` would fail. It imports nothing. */
  TenonStatus (*can_import)(void* self, const TenonExternalMemory* external);
  /* As `map`, but returns at once. The bytes are there when the fence is done. */
  TenonStatus (*map_async)(void* self, const TenonAbiMemory* memory, uint32_t access, void** mapped,
                           TenonAbiFence* fence);
} TenonAbiFactory;

/* Backends, programs and runs. The host releases each `owner` when it is done with the thing. */

typedef struct TenonAbiOptions {
  size_t size;
  int32_t threads;
  size_t option_count;
  const TenonOption* options; /* the caller's for this backend; the keys do not have its id */
} TenonAbiOptions;

/* What it points to lasts until it is released. */
typedef struct TenonAbiBackend {
  size_t size;
  void* self;
  TenonOwner owner;
  const char* device;
  size_t factory_count;                    /* 0 for host memory alone */
  const TenonAbiFactory* const* factories; /* in order of preference; a null one is host memory */
  size_t option_key_count;
  const char* const* option_keys; /* those that it reads; the host refuses any other */
} TenonAbiBackend;

/* A buffer that a program needs from its step `first` to its step `last`, however it numbers them. */
typedef struct TenonAbiBuffer {
  int64_t first;
  int64_t last;
  size_t byte_count;
} TenonAbiBuffer;

typedef struct TenonAbiProgram {
  size_t size;
  void* self;
  TenonOwner owner;
  /* Its working memory, for which the host finds places in its arena: one block, or buffers to be planned, or both. */
  size_t scratch_bytes;
  size_t buffer_count;
  const TenonAbiBuffer* buffers; /* they last as long as the program, and need `place` */
} TenonAbiProgram;

typedef struct TenonAbiExecutor {
  size_t size;
  void* self;
  TenonOwner owner;
} TenonAbiExecutor;

typedef struct TenonAbiFrame {
  size_t size;
  const TenonAbiMemory* inputs; /* in the partition's order */
  const TenonAbiMemory* outputs;
  TenonAbiMemory scratch; /* starts on a multiple of 64, and holds nothing between runs */
  TenonAbiMemory pool;    /* likewise; the program may touch only its own buffers in it */
} TenonAbiFrame;

typedef struct TenonAbiStep {
  size_t size;
  const char* kernel; /* what was chosen to run it, or null */
  size_t node_count;
  const size_t* nodes; /* that it computes, as positions in the partition; each is in one step at most */
  int32_t is_fallback; /* whether it runs plain loops for want of a kernel */
} TenonAbiStep;

/* Packed constants, free of pointers. */
typedef struct TenonAbiBlob {
  size_t size;
  const char* format;
  const char* instruction_set;
  size_t byte_count;
  const void* bytes;
  TenonOwner owner;
} TenonAbiBlob;

typedef struct TenonAbiPlugin {
  /* These three stay where they are in every version. */
  size_t size;
  uint32_t abi_major;
  uint32_t abi_minor;

  TenonStatus (*start)(const TenonAbiOptions* options, TenonAbiBackend* backend);
  /* OK to claim the node, or UNSUPPORTED with the reason. */
  TenonStatus (*claim)(void* backend, const TenonAbiNode* node);
  /* Frames will be in the memory of the backend's factory at that index. */
  TenonStatus (*compile)(void* backend, const TenonAbiPartition* partition, size_t factory, TenonAbiProgram* program);
  TenonStatus (*run)(void* executor, const TenonAbiFrame* frame);

  /* The rest are optional. Without this one, `run` gets the program itself, on many threads at once. */
  TenonStatus (*instantiate)(void* program, TenonAbiExecutor* executor);
  /* OK if it can read that input with rows padded to `strides`, or else UNSUPPORTED. */
  TenonStatus (*reads_strided)(void* backend, const TenonAbiPartition* partition, size_t input, const int64_t* strides);
  /* Tells a program where its buffers are in each frame's pool, at multiples of 64. It comes once, before any
   * `instantiate` or `run`. */
  TenonStatus (*place)(void* program, const size_t* offsets);
  /* Calls `visit` for each step, in the order in which they run. */
  TenonStatus (*steps)(void* program, void (*visit)(void* context, const TenonAbiStep* step), void* context);
  /* As `run`, with the seconds that each of those steps took, or none. They last until the executor's next call. */
  TenonStatus (*profile)(void* executor, const TenonAbiFrame* frame, const double** seconds, size_t* count);
  /* UNSUPPORTED if there is nothing to save. */
  TenonStatus (*save)(void* program, TenonAbiBlob* blob);
  /* As `compile`, or UNSUPPORTED if the blob's tags do not suit. */
  TenonStatus (*restore)(void* backend, const TenonAbiPartition* partition, size_t factory, const TenonAbiBlob* blob,
                         TenonAbiProgram* program);
} TenonAbiPlugin;

/* The one entry point. The table lasts as long as the library. */
__attribute__((visibility("default"))) const TenonAbiPlugin* tenon_plugin(void);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */
#ifdef __cplusplus
}
#endif

#endif

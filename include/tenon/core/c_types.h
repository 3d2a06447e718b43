/* What the C API, tenon.h, and the plug-in interface, plugin.h, have in common. These structs never change.
 * In both, an element type goes by NumPy's name for it, such as "float32", "uint8" or "bool". */
#ifndef TENON_CORE_C_TYPES_H
#define TENON_CORE_C_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

enum {
  TENON_OK,
  TENON_UNSUPPORTED,      /* the request is sound, but is declined */
  TENON_INVALID_ARGUMENT, /* the caller passed something wrong, or called out of order */
  TENON_INVALID_MODEL,    /* the model is damaged, or contradicts itself */
  TENON_IO,               /* a file cannot be read or written */
  TENON_OUT_OF_MEMORY,
  TENON_BACKEND_FAILED, /* a device or its driver failed */
  TENON_TIMEOUT,        /* a run passed its deadline */
  TENON_CANCELLED       /* a run was stopped on request */
};

typedef struct TenonStatus {
  int32_t code;
  const char* message; /* null if the code is OK; it lasts until this thread's next call into the same library */
} TenonStatus;

/* Keeps something alive until its receiver calls `release(object)`, once, on any thread. Both may be null. */
typedef struct TenonOwner {
  void* object;
  void (*release)(void* object);
} TenonOwner;

enum {
  TENON_SOURCE_HOST = 1,              /* a pointer */
  TENON_SOURCE_DMA_BUF = 2,           /* the descriptor of a dma-buf, or of a memfd */
  TENON_SOURCE_DMA_BUF_PROTECTED = 4, /* likewise, but the host never maps or copies it */
  TENON_SOURCE_DEVICE = 8             /* a backend's own object, such as a cl_mem */
};

/* A range of somebody else's buffer, in bytes. */
typedef struct TenonExternalMemory {
  uint32_t source;
  int32_t descriptor; /* of a dma-buf */
  void* object;       /* for host and device memory */
  size_t offset;
  size_t size;
  int32_t read_only;
} TenonExternalMemory;

/* A backend's option: either a text, or something of the caller's, such as a cl_command_queue. The other is null. */
typedef struct TenonOption {
  const char* key;
  const char* text;
  void* object;
} TenonOption;

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#endif

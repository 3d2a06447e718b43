/* Tenon for C99, and for any language that can call it. The nouns are those of tenon.hpp.
 *
 * Errors: a function that can fail returns a status, and then has changed none of its results but to set a new
 * object to null. Its objects stay usable. A null pointer is an error, unless a comment gives it a meaning.
 *
 * Structs that start with `size` may grow. Start from zero, and set `size` to the struct's `sizeof`, even where the
 * function fills the rest. An option that this library is too old to know is an error, unless it is zero.
 *
 * Ownership: destroy each model, session and handle once, in any order; destroying null does nothing. Whatever else
 * you pass is read only during the call, unless it is bound or imported. What a result points to stays Tenon's. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include "tenon/core/c_types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

/* A loaded network. Any number of threads may use it at once. */
typedef struct TenonModel TenonModel;
/* Working memory and bindings for a model, which it keeps alive. It serves one call at a time, on any thread: a call
 * that meets another, or an asynchronous run, fails with TENON_INVALID_ARGUMENT and changes nothing. */
typedef struct TenonSession TenonSession;
/* A tensor in host or device memory. Many threads may pass it as const, or one thread otherwise; a run counts as a
 * use of each handle that is bound. */
typedef struct TenonHandle TenonHandle;

/* As "major.minor.patch", which lasts for ever. Any thread may call it. */
const char* tenon_version(void);

/* Tensors. */

/* A size, or a rank, that is settled when the model is given its inputs. */
enum { TENON_FREE = -1 };

typedef struct TenonTensorInfo {
  size_t size;
  const char* name;
  const char* type;     /* such as "float32" */
  int64_t rank;         /* may be TENON_FREE */
  const int64_t* shape; /* slowest dimension first; each may be TENON_FREE */
  size_t byte_count;    /* when dense; 0 if anything is free */

  /* real = scale * (stored - zero_point) */
  size_t scale_count; /* 0 without quantization, 1 for the whole tensor, or else one for each index along `axis` */
  const float* scales;
  const int32_t* zero_points;
  int64_t axis;
} TenonTensorInfo;

/* An array in host memory, aligned to its element's size. */
typedef struct TenonTensorView {
  size_t size;
  const char* type;
  size_t rank;
  const int64_t* shape;
  const void* data;
  /* Null when dense. Else the bytes between neighbours along each axis: the last is the element's size, and the
   * others are multiples of it that leave room for the axes after them. */
  const int64_t* strides;
} TenonTensorView;

/* Models. */

typedef struct TenonInputStrides {
  const char* name;
  size_t rank;
  const int64_t* strides;
} TenonInputStrides;

/* Calls `task(job, index)` once for each index below `count`, on any threads and in any order, and returns when all
 * those calls have. Tasks never wait for each other or call it again. Sessions on several threads may call it at once.
 */
typedef void (*TenonParallelFor)(void* pool, int32_t count, void (*task)(void* job, int32_t index), void* job);

typedef struct TenonLoadOptions {
  size_t size;
  /* Each node goes to the first of these that accepts it, and no other backend is used. None means "cpu". */
  size_t backend_count;
  const char* const* backends;
  /* Absolute paths of folders with plug-ins, searched before TENON_BACKEND_PATH and the installed ones. */
  size_t backend_path_count;
  const char* const* backend_paths;
  /* The strides of the padded frames to come. A model of fixed shapes copies frames with any other padding. */
  size_t input_strides_count;
  const TenonInputStrides* input_strides;
  const char* signature; /* which of a .tflite file's to load; null for its main graph */
  int32_t threads;       /* 0 takes the cores that the process is allowed */
  size_t arena_limit;    /* a plan whose arena would take more bytes is an error; 0 sets no limit */
  /* Each key is a backend's id, a dot, and a key of that backend's, as in "opencl.precision". Any other is an error. */
  size_t option_count;
  const TenonOption* options;
  /* The bytes of host memory that the model and all its sessions may hold at once. 0 takes what the machine has, or
   * the process's control group if that has less. */
  size_t memory_limit;
  /* Null, or your own thread pool, which is passed `pool` and must last as long as the model or any of its sessions.
   * "cpu" then starts no thread, and splits each step into `threads` tasks at most. */
  TenonParallelFor parallel_for;
  void* pool;
  double timeout; /* of the load, in seconds; 0 sets none */
} TenonLoadOptions;

/* These load a .tflite, .onnx or .tenon model. Only a .tenon file stays mapped; no other source is read again. Null
 * options are the defaults. Any thread may call them. The model is yours to destroy. */
TenonStatus tenon_load_file(const char* path, const TenonLoadOptions* options, TenonModel** model);
TenonStatus tenon_load_bytes(const void* content, size_t byte_count, const TenonLoadOptions* options,
                             TenonModel** model);
void tenon_model_destroy(TenonModel* model);

typedef struct TenonShape {
  size_t rank;
  const int64_t* sizes;
} TenonShape;

/* Writes a .tenon file, whole or not at all, which loads without optimizing or packing anything. A model with free
 * dimensions keeps them, and is quickest to start with `input_shapes`: one for each input, or none for a guess. */
TenonStatus tenon_compile(const char* source, const char* output, const TenonLoadOptions* options,
                          const TenonShape* input_shapes, size_t input_shape_count);

/* Inputs and outputs, in the file's order. What an info points to lasts until the model is destroyed. */
TenonStatus tenon_model_input_count(const TenonModel* model, size_t* count);
TenonStatus tenon_model_output_count(const TenonModel* model, size_t* count);
TenonStatus tenon_model_input(const TenonModel* model, size_t index, TenonTensorInfo* info);
TenonStatus tenon_model_output(const TenonModel* model, size_t index, TenonTensorInfo* info);

/* The working memory that each session will need. If an input has free sizes, ask a session instead.
 * It fails with TENON_UNSUPPORTED for a model that runs in stages, which are planned only as it runs. */
TenonStatus tenon_model_arena_bytes(const TenonModel* model, size_t* bytes);

/* What you need in order to make device memory for one of the model's backends, or null. OpenCL's is its
 * cl_command_queue. It lasts until the model is destroyed. */
TenonStatus tenon_model_backend_context(const TenonModel* model, const char* backend, void** context);

/* Backends. */

typedef struct TenonBackendStatus {
  size_t size;
  const char* id;
  const char* detail; /* the device, or why the backend cannot be used */
  int32_t available;
} TenonBackendStatus;

/* Tries to start every backend that Tenon finds, also in `backend_paths`, which are as in TenonLoadOptions. Before it
 * returns, it calls `visit` on this thread with each status, which lasts for that call. Any thread may call it. */
TenonStatus tenon_list_backends(const char* const* backend_paths, size_t backend_path_count,
                                void (*visit)(void* context, const TenonBackendStatus* status), void* context);

/* Handles. */

/* A handle without memory, which is yours to destroy. It is of the kind of memory that `backend`, one of the model's,
 * uses directly. If `backend` is null it is of host memory, which imports dma-bufs too, and `model` may be null. */
TenonStatus tenon_handle_create(const TenonModel* model, const char* backend, const char* type, size_t rank,
                                const int64_t* shape, TenonHandle** handle);
/* A session to which it is bound keeps it, and its memory, until that binding ends. */
void tenon_handle_destroy(TenonHandle* handle);

/* Gives the handle uninitialized memory of its own. */
TenonStatus tenon_handle_allocate(TenonHandle* handle);

/* Uses `memory` in place, instead of any earlier memory; it never copies. `strides` are as in a view. A descriptor
 * stays yours, and you may close it at once. Other memory must stay valid until `owner` is released, which happens
 * once the handle gets other memory, or is destroyed and no longer bound. The callback must not use that handle, nor
 * a session to which it was bound. After an error, `owner` is never released. */
TenonStatus tenon_handle_import(TenonHandle* handle, const TenonExternalMemory* memory, const int64_t* strides,
                                TenonOwner owner);

/* Both wait for the device, take exactly the tensor's elements, dense, and leave padding alone. */
TenonStatus tenon_handle_copy_from(TenonHandle* handle, const void* data, size_t byte_count);
TenonStatus tenon_handle_copy_to(const TenonHandle* handle, void* data, size_t byte_count);

/* Sessions. */

typedef struct TenonSessionOptions {
  size_t size;
  int32_t forbid_copies; /* a run that would copy a tensor fails before it starts, and says which and why */
  /* Null, or a session of any model whose arena to share. The two must then take turns to run. */
  const TenonSession* share_arena_with;
} TenonSessionOptions;

/* After TENON_TIMEOUT or TENON_CANCELLED, variables are as they were before the run, and bound outputs may be partly
 * written. */
typedef struct TenonRunOptions {
  size_t size;
  double timeout; /* in seconds; 0 sets none */
} TenonRunOptions;

typedef struct TenonRunStats {
  size_t size;
  size_t bytes_copied; /* between your memory and a backend's, or between two backends' */
} TenonRunStats;

/* Null options are the defaults. The session is yours to destroy. */
TenonStatus tenon_session_create(const TenonModel* model, const TenonSessionOptions* options, TenonSession** session);
void tenon_session_destroy(TenonSession* session);

/* Positions in the model's lists. */
TenonStatus tenon_session_input_index(const TenonSession* session, const char* name, size_t* index);
TenonStatus tenon_session_output_index(const TenonSession* session, const char* name, size_t* index);

/* A binding lasts until it is replaced. Bound memory stays yours, is used in place, and must be valid during each
 * run. An output's must be dense, of its exact size, aligned to its element's size, and overlap no other binding. */
TenonStatus tenon_session_bind_input(TenonSession* session, size_t index, const TenonTensorView* tensor);
TenonStatus tenon_session_bind_output(TenonSession* session, size_t index, void* data, size_t byte_count);
/* Each run uses whatever memory the handle holds then. An output's padded rows cost a copy. */
TenonStatus tenon_session_bind_input_handle(TenonSession* session, size_t index, const TenonHandle* handle);
TenonStatus tenon_session_bind_output_handle(TenonSession* session, size_t index, const TenonHandle* handle);
/* Forgets every binding. */
TenonStatus tenon_session_unbind(TenonSession* session);

/* The output as it will be for the inputs now bound. Its shape is free if only a run can tell it: leave such an output
 * unbound. What the info points to lasts until the next call that binds, unbinds, runs, resets or destroys. */
TenonStatus tenon_session_output_info(TenonSession* session, size_t index, TenonTensorInfo* info);
/* The working memory that a run needs for the inputs now bound. It fails likewise unless they settle one plan. */
TenonStatus tenon_session_arena_bytes(TenonSession* session, size_t* bytes);
/* Frees the working memory. The next run allocates it again. */
TenonStatus tenon_session_release_arena(TenonSession* session);

/* Returns once every device is done. On "cpu", binding and running allocate nothing after a first run with the same
 * shapes and strides. */
TenonStatus tenon_session_run(TenonSession* session);
/* Likewise. Null options are the defaults. The timeout is checked between steps, and in each turn of a loop. */
TenonStatus tenon_session_run_with(TenonSession* session, const TenonRunOptions* options);
/* Starts a run on a thread of the session's own, and returns at once. Unless this call fails, `done` is called once on
 * that thread with the run's status, whose message lasts until `done` returns or calls Tenon. By then the session is
 * free: `done` may read outputs, bind, start the next run, or destroy the session, but must not wait for that next run.
 * Destroying the session elsewhere waits for `done` too, and cancels the runs that it starts meanwhile. */
TenonStatus tenon_session_run_async(TenonSession* session, const TenonRunOptions* options,
                                    void (*done)(void* context, TenonStatus status), void* context);
/* Stops the run in progress, or else the next one. Any thread may call it while another uses the session. */
TenonStatus tenon_session_cancel(TenonSession* session);

/* The last run's result: in the bound memory, or else in the session's own. It lasts as an output's info does. An
 * output that is bound to a handle is read through that handle instead. */
TenonStatus tenon_session_output(const TenonSession* session, size_t index, TenonTensorView* tensor);
/* Of the last run. */
TenonStatus tenon_session_stats(const TenonSession* session, TenonRunStats* stats);

/* Puts the model's variables, such as recurrent state, back to their initial values. Bindings stay. */
TenonStatus tenon_session_reset(TenonSession* session);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

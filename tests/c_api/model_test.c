#include <pthread.h>
#include <unistd.h>

#include "support.h"

static void describes_a_quantized_model(void) {
  TenonModel* model;
  OK(tenon_load_file(SAMPLE_MODEL, NULL, &model));
  size_t inputs = 0, outputs = 0;
  OK(tenon_model_input_count(model, &inputs));
  OK(tenon_model_output_count(model, &outputs));
  CHECK(inputs == 1 && outputs == 1);

  TenonTensorInfo info = {.size = sizeof info};
  OK(tenon_model_input(model, 0, &info));
  CHECK(strcmp(info.name, "picture") == 0 && strcmp(info.type, "int8") == 0);
  CHECK(info.rank == 4 && info.shape[1] == 28 && info.shape[3] == 1 && info.byte_count == 784);
  CHECK(info.scale_count == 1 && info.scales[0] == 1.0F / 255 && info.zero_points[0] == -128);
  OK(tenon_model_output(model, 0, &info));
  CHECK(strcmp(info.name, "scores") == 0 && info.byte_count == 10);
  REFUSED(tenon_model_input(model, 1, &info), "below 1");
  REFUSED(tenon_model_output(model, SIZE_MAX, &info), "below 1");
  tenon_model_destroy(model);
}

static void describes_a_free_dimension(void) {
  TenonModel* model = load_negation(NULL);
  TenonTensorInfo info = {.size = sizeof info};
  OK(tenon_model_input(model, 0, &info));
  CHECK(info.rank == 2 && info.shape[0] == TENON_FREE && info.byte_count == 0 && info.scale_count == 0);
  size_t bytes;
  REFUSED(tenon_model_arena_bytes(model, &bytes), "\"x\"");
  tenon_model_destroy(model);
}

static void caps_the_arena(void) {
  TenonLoadOptions options = {.size = sizeof options, .threads = 1};
  TenonModel* model;
  OK(tenon_load_file(SAMPLE_MODEL, &options, &model));
  OK(tenon_model_arena_bytes(model, &options.arena_limit));
  tenon_model_destroy(model);
  OK(tenon_load_file(SAMPLE_MODEL, &options, &model));
  tenon_model_destroy(model);
  --options.arena_limit;
  FAILS(tenon_load_file(SAMPLE_MODEL, &options, &model), TENON_OUT_OF_MEMORY, "arena");
  CHECK(model == NULL);
  options.memory_limit = 1000;
  FAILS(tenon_load_file(SAMPLE_MODEL, &options, &model), TENON_OUT_OF_MEMORY, "memory_limit");
}

static void compiles_a_model(void) {
  char path[] = "/tmp/tenon-compiled-XXXXXX";
  CHECK(close(mkstemp(path)) == 0);
  int64_t sizes[] = {1, 28, 28, 1};
  const TenonShape shape = {4, sizes};
  OK(tenon_compile(SAMPLE_MODEL, path, NULL, &shape, 1));
  sizes[0] = 2;
  REFUSED(tenon_compile(SAMPLE_MODEL, path, NULL, &shape, 1), "picture");
  REFUSED(tenon_compile(SAMPLE_MODEL, path, NULL, NULL, 1), "input_shapes");
  REFUSED(tenon_compile(SAMPLE_MODEL, NULL, NULL, NULL, 0), "output");
  REFUSED(tenon_compile(NULL, path, NULL, NULL, 0), "source");
  TenonModel* model;
  OK(tenon_load_file(path, NULL, &model));
  TenonTensorInfo info = {.size = sizeof info};
  OK(tenon_model_input(model, 0, &info));
  CHECK(strcmp(info.name, "picture") == 0);
  tenon_model_destroy(model);
  unlink(path);
}

static void refuses_bad_files_and_options(void) {
  TenonModel* model;
  FAILS(tenon_load_file(SAMPLE_MODEL ".missing", NULL, &model), TENON_IO, ".missing");
  FAILS(tenon_load_bytes("no model", 8, NULL, &model), TENON_INVALID_MODEL, ".onnx");

  const char* names[] = {"tpu", NULL};
  TenonLoadOptions options = {.size = sizeof options, .backend_count = 1, .backends = names};
  REFUSED(tenon_load_file(SAMPLE_MODEL, &options, &model), "tpu");
  options.backend_count = 2;
  REFUSED(tenon_load_file(SAMPLE_MODEL, &options, &model), "backends[i] is null");
  options = (TenonLoadOptions){.size = sizeof options, .threads = -1};
  REFUSED(tenon_load_file(SAMPLE_MODEL, &options, &model), "threads");
}

static void checks_a_backends_options(void) {
  TenonOption given[] = {{"cpu.colour", "red", NULL}, {"cpu.colour", NULL, given}};
  TenonLoadOptions options = {.size = sizeof options, .option_count = 1, .options = given};
  TenonModel* model;
  REFUSED(tenon_load_file(SAMPLE_MODEL, &options, &model), "no option \"cpu.colour\"");
  options.option_count = 2;
  REFUSED(tenon_load_file(SAMPLE_MODEL, &options, &model), "twice");
  given[0].text = NULL;
  REFUSED(tenon_load_file(SAMPLE_MODEL, &options, &model), "either a text or an object");
}

static void takes_older_and_newer_structs(void) {
  struct {
    TenonLoadOptions known;
    size_t later;
  } options = {{.size = sizeof options}, 0};
  tenon_model_destroy(load_negation(&options.known));
  TenonModel* model;
  options.later = 1;
  FAILS(tenon_load_file(SAMPLE_MODEL, &options.known, &model), TENON_UNSUPPORTED, "newer");
  options.known.size = 0;
  REFUSED(tenon_load_file(SAMPLE_MODEL, &options.known, &model), "sizeof");
  options.known = (TenonLoadOptions){.size = offsetof(TenonLoadOptions, threads), .threads = -1};
  model = load_negation(&options.known);

  TenonTensorInfo older = {.size = offsetof(TenonTensorInfo, rank), .rank = 77};
  OK(tenon_model_input(model, 0, &older));
  CHECK(strcmp(older.type, "float32") == 0 && older.rank == 77 && older.size == offsetof(TenonTensorInfo, rank));
  struct {
    TenonTensorInfo known;
    size_t later;
  } newer = {{.size = sizeof newer}, 77};
  OK(tenon_model_input(model, 0, &newer.known));
  CHECK(newer.known.rank == 2 && newer.later == 0);
  tenon_model_destroy(model);
}

static void count_built_in(void* count, const TenonBackendStatus* status) {
  *(int*)count += status->available && (strcmp(status->id, "cpu") == 0 || strcmp(status->id, "ref") == 0);
}

static void lists_backends_and_its_version(void) {
  int count = 0;
  OK(tenon_list_backends(NULL, 0, count_built_in, &count));
  CHECK(count == 2);
  CHECK(sscanf(tenon_version(), "%*d.%*d.%d", &count) == 1);
}

static void* fail_otherwise(void* unused) {
  REFUSED(tenon_session_run(NULL), "session");
  return unused;
}

static void each_thread_has_its_own_message(void) {
  const TenonStatus status = tenon_load_file(NULL, NULL, NULL);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fail_otherwise, NULL) == 0 && pthread_join(thread, NULL) == 0);
  REFUSED(status, "model is null");
}

int main(void) {
  describes_a_quantized_model();
  describes_a_free_dimension();
  caps_the_arena();
  compiles_a_model();
  refuses_bad_files_and_options();
  checks_a_backends_options();
  takes_older_and_newer_structs();
  lists_backends_and_its_version();
  each_thread_has_its_own_message();
  return 0;
}

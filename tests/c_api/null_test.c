/* Each pointer that may not be null is, in turn. */
#include "support.h"

#define NULL_REFUSED(call) REFUSED(call, "is null")

int main(void) {
  TenonModel *model = load_negation(NULL), *new_model;
  TenonSession *session = negation_session(0), *new_session;
  TenonHandle *handle, *new_handle;
  TenonTensorInfo info = {.size = sizeof info};
  TenonRunStats stats = {.size = sizeof stats};
  TenonTensorView view = dense_values;
  float floats[6];
  const TenonExternalMemory memory = {.source = TENON_SOURCE_HOST, .object = floats, .size = sizeof floats};
  const TenonOwner nobody = {NULL, NULL};
  size_t number;
  void* context;
  OK(tenon_handle_create(NULL, NULL, "float32", 2, two_rows, &handle));
  OK(tenon_session_bind_input(session, 0, &view));
  OK(tenon_session_run(session));

  NULL_REFUSED(tenon_load_file(NULL, NULL, &new_model));
  NULL_REFUSED(tenon_load_file(SAMPLE_MODEL, NULL, NULL));
  NULL_REFUSED(tenon_load_bytes(NULL, 4, NULL, &new_model));
  NULL_REFUSED(tenon_load_bytes(values, 4, NULL, NULL));
  NULL_REFUSED(tenon_model_input_count(NULL, &number));
  NULL_REFUSED(tenon_model_input_count(model, NULL));
  NULL_REFUSED(tenon_model_output_count(NULL, &number));
  NULL_REFUSED(tenon_model_output_count(model, NULL));
  NULL_REFUSED(tenon_model_input(NULL, 0, &info));
  NULL_REFUSED(tenon_model_input(model, 0, NULL));
  NULL_REFUSED(tenon_model_output(NULL, 0, &info));
  NULL_REFUSED(tenon_model_output(model, 0, NULL));
  NULL_REFUSED(tenon_model_arena_bytes(NULL, &number));
  NULL_REFUSED(tenon_model_backend_context(NULL, "cpu", &context));
  NULL_REFUSED(tenon_model_backend_context(model, NULL, &context));
  NULL_REFUSED(tenon_model_backend_context(model, "cpu", NULL));
  NULL_REFUSED(tenon_list_backends(NULL, 0, NULL, NULL));
  NULL_REFUSED(tenon_handle_create(NULL, "cpu", "float32", 2, two_rows, &new_handle));
  NULL_REFUSED(tenon_handle_create(model, "cpu", NULL, 2, two_rows, &new_handle));
  NULL_REFUSED(tenon_handle_create(model, "cpu", "float32", 2, NULL, &new_handle));
  NULL_REFUSED(tenon_handle_create(model, "cpu", "float32", 2, two_rows, NULL));
  NULL_REFUSED(tenon_handle_allocate(NULL));
  NULL_REFUSED(tenon_handle_import(NULL, &memory, NULL, nobody));
  NULL_REFUSED(tenon_handle_import(handle, NULL, NULL, nobody));
  NULL_REFUSED(tenon_handle_copy_from(NULL, values, 24));
  NULL_REFUSED(tenon_handle_copy_from(handle, NULL, 24));
  NULL_REFUSED(tenon_handle_copy_to(NULL, floats, 24));
  NULL_REFUSED(tenon_handle_copy_to(handle, NULL, 24));
  NULL_REFUSED(tenon_session_create(NULL, NULL, &new_session));
  NULL_REFUSED(tenon_session_create(model, NULL, NULL));
  NULL_REFUSED(tenon_session_input_index(NULL, "x", &number));
  NULL_REFUSED(tenon_session_input_index(session, NULL, &number));
  NULL_REFUSED(tenon_session_input_index(session, "x", NULL));
  NULL_REFUSED(tenon_session_output_index(NULL, "y", &number));
  NULL_REFUSED(tenon_session_output_index(session, NULL, &number));
  NULL_REFUSED(tenon_session_output_index(session, "y", NULL));
  NULL_REFUSED(tenon_session_bind_input(NULL, 0, &view));
  NULL_REFUSED(tenon_session_bind_input(session, 0, NULL));
  NULL_REFUSED(tenon_session_bind_output(NULL, 0, floats, 24));
  NULL_REFUSED(tenon_session_bind_output(session, 0, NULL, 24));
  NULL_REFUSED(tenon_session_bind_input_handle(NULL, 0, handle));
  NULL_REFUSED(tenon_session_bind_input_handle(session, 0, NULL));
  NULL_REFUSED(tenon_session_bind_output_handle(NULL, 0, handle));
  NULL_REFUSED(tenon_session_bind_output_handle(session, 0, NULL));
  NULL_REFUSED(tenon_session_unbind(NULL));
  NULL_REFUSED(tenon_session_output_info(NULL, 0, &info));
  NULL_REFUSED(tenon_session_output_info(session, 0, NULL));
  NULL_REFUSED(tenon_session_arena_bytes(NULL, &number));
  NULL_REFUSED(tenon_session_arena_bytes(session, NULL));
  NULL_REFUSED(tenon_session_release_arena(NULL));
  NULL_REFUSED(tenon_session_run(NULL));
  NULL_REFUSED(tenon_session_run_with(NULL, NULL));
  NULL_REFUSED(tenon_session_cancel(NULL));
  NULL_REFUSED(tenon_session_output(NULL, 0, &view));
  NULL_REFUSED(tenon_session_output(session, 0, NULL));
  NULL_REFUSED(tenon_session_stats(NULL, &stats));
  NULL_REFUSED(tenon_session_stats(session, NULL));
  NULL_REFUSED(tenon_session_reset(NULL));

  tenon_handle_destroy(NULL);
  tenon_session_destroy(NULL);
  tenon_model_destroy(NULL);
  tenon_handle_destroy(handle);
  tenon_session_destroy(session);
  tenon_model_destroy(model);
  return 0;
}

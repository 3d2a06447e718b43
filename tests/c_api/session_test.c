#include "support.h"

static void runs_in_its_own_memory_or_the_callers(void) {
  TenonSession* session = negation_session(1);
  size_t input = 9, output = 9;
  OK(tenon_session_input_index(session, "x", &input));
  OK(tenon_session_output_index(session, "y", &output));
  OK(tenon_session_bind_input(session, input, &dense_values));
  TenonTensorInfo info = {.size = sizeof info};
  OK(tenon_session_output_info(session, output, &info));
  CHECK(strcmp(info.name, "y") == 0 && info.shape[0] == 2 && info.byte_count == sizeof values);

  TenonTensorView result = {.size = sizeof result};
  OK(tenon_session_run(session));
  OK(tenon_session_output(session, output, &result));
  CHECK(strcmp(result.type, "float32") == 0 && result.rank == 2 && result.shape[0] == 2 && is_negated(result.data));

  float mine[6] = {0};
  OK(tenon_session_bind_output(session, output, mine, sizeof mine));
  OK(tenon_session_run(session));
  OK(tenon_session_output(session, output, &result));
  CHECK(result.data == mine && is_negated(mine) && bytes_copied(session) == 0);

  mine[0] = 0;
  OK(tenon_session_reset(session));
  OK(tenon_session_run(session));
  CHECK(is_negated(mine));
  OK(tenon_session_unbind(session));
  REFUSED(tenon_session_run(session), "missing");
  tenon_session_destroy(session);
}

static void reads_padded_rows_in_place(void) {
  TenonSession* session = negation_session(1);
  const TenonTensorView padded = {sizeof padded, "float32", 2, two_rows, padded_values, padded_strides};
  float result[6];
  OK(tenon_session_bind_input(session, 0, &padded));
  OK(tenon_session_bind_output(session, 0, result, sizeof result));
  OK(tenon_session_run(session));
  CHECK(is_negated(result) && bytes_copied(session) == 0);
  tenon_session_destroy(session);
}

static void counts_or_forbids_a_copy(void) {
  static const int8_t frame[28][32] = {{0}};
  const int64_t shape[] = {1, 28, 28, 1}, strides[] = {sizeof frame, 32, 1, 1};
  const TenonTensorView unannounced = {sizeof unannounced, "int8", 4, shape, frame, strides};
  TenonModel* model;
  TenonSession *lax, *strict;
  OK(tenon_load_file(SAMPLE_MODEL, NULL, &model));
  OK(tenon_session_create(model, NULL, &lax));
  const TenonSessionOptions options = {sizeof options, 1, lax};
  OK(tenon_session_create(model, &options, &strict));

  OK(tenon_session_bind_input(lax, 0, &unannounced));
  OK(tenon_session_run(lax));
  CHECK(bytes_copied(lax) == 28 * 28);
  OK(tenon_session_bind_input(strict, 0, &unannounced));
  FAILS(tenon_session_run(strict), TENON_UNSUPPORTED, "copies are forbidden");

  size_t of_model = 0, of_session = 1;
  OK(tenon_model_arena_bytes(model, &of_model));
  OK(tenon_session_arena_bytes(lax, &of_session));
  CHECK(of_model == of_session);
  tenon_session_destroy(lax);
  tenon_session_destroy(strict);
  tenon_model_destroy(model);
}

static void stays_usable_after_misuse(void) {
  TenonSession* session = negation_session(0);
  TenonTensorView view = dense_values;
  TenonTensorInfo info = {.size = sizeof info};
  float result[6];
  size_t index;
  REFUSED(tenon_session_run(session), "missing");
  REFUSED(tenon_session_output(session, 0, &view), "before a run");
  REFUSED(tenon_session_input_index(session, "y", &index), "no input \"y\"");
  REFUSED(tenon_session_bind_input(session, 1, &view), "no input 1");
  REFUSED(tenon_session_bind_output(session, 1, result, sizeof result), "no output 1");
  REFUSED(tenon_session_output_info(session, 1, &info), "no output 1");
  REFUSED(tenon_session_output(session, 1, &view), "no output 1");
  view.type = "float";
  REFUSED(tenon_session_bind_input(session, 0, &view), "not \"float\"");
  view.type = "int32";
  REFUSED(tenon_session_bind_input(session, 0, &view), "must be float32");
  view = dense_values;
  view.strides = two_rows;
  REFUSED(tenon_session_bind_input(session, 0, &view), "strides");
  view.rank = SIZE_MAX;
  REFUSED(tenon_session_bind_input(session, 0, &view), "shape");

  OK(tenon_session_bind_input(session, 0, &dense_values));
  OK(tenon_session_bind_output(session, 0, result, sizeof result - 4));
  REFUSED(tenon_session_run(session), "24 bytes");
  OK(tenon_session_bind_output(session, 0, result, sizeof result));
  OK(tenon_session_run(session));
  CHECK(is_negated(result));
  tenon_session_destroy(session);
}

static void stops_when_told_to(void) {
  TenonSession* session = negation_session(0);
  OK(tenon_session_bind_input(session, 0, &dense_values));
  OK(tenon_session_cancel(session));
  FAILS(tenon_session_run(session), TENON_CANCELLED, "cancelled");
  TenonRunOptions options = {.size = sizeof options, .timeout = -1};
  REFUSED(tenon_session_run_with(session, &options), "timeout");
  options.timeout = 600;
  OK(tenon_session_run_with(session, &options));

  options.timeout = 1e-9;
  FAILS(tenon_session_run_with(session, &options), TENON_TIMEOUT, "timeout");
  OK(tenon_session_run(session));
  tenon_session_destroy(session);
}

int main(void) {
  stops_when_told_to();
  runs_in_its_own_memory_or_the_callers();
  reads_padded_rows_in_place();
  counts_or_forbids_a_copy();
  stays_usable_after_misuse();
  return 0;
}

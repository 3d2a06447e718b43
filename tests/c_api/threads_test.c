#include <semaphore.h>

#include "support.h"

typedef struct Relay {
  TenonSession* session;
  int runs_left;
  sem_t finished;
} Relay;

/* The last run lacks its input, and its callback destroys the session. */
static void pass_on(void* context, TenonStatus status) {
  Relay* relay = context;
  TenonTensorView view = {.size = sizeof view};
  if (--relay->runs_left == 0) {
    REFUSED(status, "missing");
    tenon_session_destroy(relay->session);
    sem_post(&relay->finished);
    return;
  }
  OK(status);
  OK(tenon_session_output(relay->session, 0, &view));
  CHECK(is_negated(view.data));
  if (relay->runs_left == 1) OK(tenon_session_unbind(relay->session));
  OK(tenon_session_run_async(relay->session, NULL, pass_on, relay));
}

static void callbacks_start_the_next_run(void) {
  static Relay relay = {.runs_left = 4};
  relay.session = negation_session(0);
  CHECK(sem_init(&relay.finished, 0, 0) == 0);
  REFUSED(tenon_session_run_async(NULL, NULL, pass_on, &relay), "session is null");
  REFUSED(tenon_session_run_async(relay.session, NULL, NULL, &relay), "done is null");
  OK(tenon_session_bind_input(relay.session, 0, &dense_values));
  OK(tenon_session_run_async(relay.session, NULL, pass_on, &relay));
  CHECK(sem_wait(&relay.finished) == 0 && relay.runs_left == 0);
}

typedef struct Pool {
  TenonSession* session;
  int tasks;
} Pool;

static void backwards(void* context, int32_t count, void (*task)(void*, int32_t), void* job) {
  Pool* pool = context;
  REFUSED(tenon_session_run(pool->session), "still running");
  pool->tasks += count;
  while (count-- > 0) task(job, count);
}

static void tasks_go_to_the_callers_pool(void) {
  enum { rows = 100000 };
  static float numbers[rows * 3];
  const int64_t shape[] = {rows, 3};
  TenonTensorView view = {sizeof view, "float32", 2, shape, numbers, NULL};
  Pool pool = {NULL, 0};
  const TenonLoadOptions options = {.size = sizeof options, .threads = 3, .parallel_for = backwards, .pool = &pool};
  TenonModel* model = load_negation(&options);
  for (int index = 0; index < rows * 3; ++index) numbers[index] = (float)index + 1;
  OK(tenon_session_create(model, NULL, &pool.session));
  OK(tenon_session_bind_input(pool.session, 0, &view));
  OK(tenon_session_run(pool.session));
  OK(tenon_session_output(pool.session, 0, &view));
  CHECK(pool.tasks == 3);
  for (int index = 0; index < rows * 3; ++index) CHECK(((const float*)view.data)[index] == -numbers[index]);
  tenon_session_destroy(pool.session);
  tenon_model_destroy(model);
}

static void a_load_has_a_timeout(void) {
  const TenonLoadOptions options = {.size = sizeof options, .timeout = 1e-9};
  TenonModel* model;
  FAILS(tenon_load_file(SAMPLE_MODEL, &options, &model), TENON_TIMEOUT, "the load passed its timeout");
}

int main(void) {
  callbacks_start_the_next_run();
  tasks_go_to_the_callers_pool();
  a_load_has_a_timeout();
  return 0;
}

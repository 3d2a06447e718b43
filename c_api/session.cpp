#include "arguments.hpp"
#include "objects.hpp"

using namespace tenon;
using namespace tenon::c_api;

namespace {

Session& unwrap(TenonSession* session) { return required(session, "session").session; }
const Session& unwrap(const TenonSession* session) { return required(session, "session").session; }

RunOptions from_c(const TenonRunOptions* options) {
  const TenonRunOptions given = read_options(options);
  RunOptions chosen;
  if (given.timeout != 0) chosen.timeout.emplace(given.timeout);
  return chosen;
}

}  // namespace

TenonStatus tenon_session_create(const TenonModel* model, const TenonSessionOptions* options, TenonSession** session) {
  return create(session, "session", [&] {
    const TenonSessionOptions given = read_options(options);
    SessionOptions chosen{.forbid_copies = given.forbid_copies != 0};
    if (given.share_arena_with != nullptr) chosen.arena = given.share_arena_with->session.arena();
    return new TenonSession{required(model, "model").model, model->model.session(chosen)};
  });
}

void tenon_session_destroy(TenonSession* session) { delete session; }

TenonStatus tenon_session_input_index(const TenonSession* session, const char* name, size_t* index) {
  return guard([&] { required(index, "index") = unwrap(session).input_index(text(name, "name")); });
}

TenonStatus tenon_session_output_index(const TenonSession* session, const char* name, size_t* index) {
  return guard([&] { required(index, "index") = unwrap(session).output_index(text(name, "name")); });
}

TenonStatus tenon_session_bind_input(TenonSession* session, size_t index, const TenonTensorView* tensor) {
  return guard([&] {
    const TenonTensorView given = read(tensor, "tensor");
    unwrap(session).bind_input(index, TensorView{type_named(given.type), array(given.shape, given.rank, "shape"),
                                                 given.data, optional_strides(given.strides, given.rank)});
  });
}

TenonStatus tenon_session_bind_output(TenonSession* session, size_t index, void* data, size_t byte_count) {
  return guard([&] { unwrap(session).bind_output(index, array(static_cast<std::byte*>(data), byte_count, "data")); });
}

TenonStatus tenon_session_bind_input_handle(TenonSession* session, size_t index, const TenonHandle* handle) {
  return guard([&] { unwrap(session).bind_input(index, required(handle, "handle").handle); });
}

TenonStatus tenon_session_bind_output_handle(TenonSession* session, size_t index, const TenonHandle* handle) {
  return guard([&] { unwrap(session).bind_output(index, required(handle, "handle").handle); });
}

TenonStatus tenon_session_unbind(TenonSession* session) {
  return guard([&] { unwrap(session).unbind(); });
}

TenonStatus tenon_session_output_info(TenonSession* session, size_t index, TenonTensorInfo* info) {
  return guard([&] {
    const TensorInfo& output = unwrap(session).output_info(index);
    write(info, "info", to_c(session->model.outputs()[index].name, output));
  });
}

TenonStatus tenon_session_arena_bytes(TenonSession* session, size_t* bytes) {
  return guard([&] { required(bytes, "bytes") = whole_arena_bytes(unwrap(session).describe()); });
}

TenonStatus tenon_session_release_arena(TenonSession* session) {
  return guard([&] { unwrap(session).arena().release(); });
}

TenonStatus tenon_session_run(TenonSession* session) { return tenon_session_run_with(session, nullptr); }

TenonStatus tenon_session_run_with(TenonSession* session, const TenonRunOptions* options) {
  return guard([&] { unwrap(session).run(from_c(options)); });
}

TenonStatus tenon_session_run_async(TenonSession* session, const TenonRunOptions* options,
                                    void (*done)(void*, TenonStatus), void* context) {
  return guard([&] {
    required(done, "done");
    unwrap(session).run_async(from_c(options), [=](const std::exception_ptr& error) {
      done(context, guard([&] {
             if (error) std::rethrow_exception(error);
           }));
    });
  });
}

TenonStatus tenon_session_cancel(TenonSession* session) {
  return guard([&] { unwrap(session).cancel(); });
}

TenonStatus tenon_session_output(const TenonSession* session, size_t index, TenonTensorView* tensor) {
  return guard([&] {
    const TensorView view = unwrap(session).output(index);
    write(tensor, "tensor",
          {sizeof(TenonTensorView), name_of(view.type), view.shape.size(), view.shape.data(), view.data, nullptr});
  });
}

TenonStatus tenon_session_stats(const TenonSession* session, TenonRunStats* stats) {
  return guard([&] { write(stats, "stats", {sizeof(TenonRunStats), unwrap(session).stats().bytes_copied}); });
}

TenonStatus tenon_session_reset(TenonSession* session) {
  return guard([&] { unwrap(session).reset(); });
}

// tenon._native. The package's Python files check arguments and describe models; _native.pyi mirrors this file.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "array_session.hpp"
#include "arrays.hpp"
#include "errors.hpp"
#include "observer.hpp"
#include "tenon/core/version.hpp"
#include "tenon/runtime/backends.hpp"
#include "tenon/runtime/compile.hpp"
#include "tenon/runtime/external_data.hpp"

namespace tenon::python {
namespace {

template <class T>
std::vector<T> to_vector(std::span<const T> values) {
  return {values.begin(), values.end()};
}

void define_profile(nb::module_& module) {
  using Step = Profile::Step;
  nb::class_<Step>(module, "ProfileStep", "A backend's step, or a copy, from Session.profile().")
      .def_prop_ro(
          "backend", [](const Step& step) { return to_text(step.backend); }, "Empty for a copy.")
      .def_prop_ro("kernel", [](const Step& step) { return to_text(step.kernel); })
      .def_prop_ro("nodes",
                   [](const Step& step) {
                     nb::list nodes;
                     for (const std::string& node : step.nodes) nodes.append(to_text(node));
                     return nodes;
                   })
      .def_ro("is_fallback", &Step::is_fallback, "Whether it runs ref's plain loops for want of a kernel.")
      .def_ro("stage", &Step::stage)
      .def_ro("calls", &Step::calls, "In one run.")
      .def_ro("seconds", &Step::seconds, "Of all those calls; the median over the runs.")
      .def_ro("macs", &Step::macs, "The multiply-accumulates of all those calls.")
      .def("__repr__", [](const Step& step) {
        return nb::str("<ProfileStep {!r}: {:.4f} ms>").format(to_text(step.kernel), step.seconds * 1e3);
      });
}

void define_session(nb::module_& module) {
  nb::class_<RunStats>(module, "RunStats", "What a session's last run did.")
      .def_ro("bytes_copied", &RunStats::bytes_copied, "Between the caller's arrays and backends, or two backends.")
      .def("__repr__",
           [](const RunStats& stats) { return nb::str("RunStats(bytes_copied={})").format(stats.bytes_copied); });

  nb::class_<Arena>(module, "Arena", "Working memory, which sessions that take turns may share.")
      .def(nb::init())
      .def_prop_ro("bytes", &Arena::bytes, "What it holds now.")
      .def("release", &Arena::release, "Frees the memory. The next run allocates it again.");

  nb::class_<ArraySession>(module, "Session", "One thread's working memory for a model, from Model.session().")
      .def("run", &ArraySession::run, nb::arg("feeds").none(), nb::arg("outputs") = nb::none(), nb::kw_only(),
           nb::arg("timeout") = nb::none(),
           "Runs the model on a dict of arrays, and returns a dict of its outputs in the file's order.\n\n"
           "An output named in `outputs` is written into that array. Each of the others is a new array.\n"
           "After `timeout` seconds, the run stops with an error.")
      .def("run_async", &ArraySession::run_async, nb::arg("feeds").none(), nb::arg("outputs") = nb::none(),
           nb::kw_only(), nb::arg("timeout") = nb::none(),
           "Queues `run` on a thread of the session's own, and returns a concurrent.futures.Future of its result.\n\n"
           "The arrays are used in place, so leave them alone until then.")
      .def("_run_once", &ArraySession::run_once, nb::arg(), nb::arg().none())
      .def("cancel", &ArraySession::cancel, "Stops the run in progress, or else the next one. Any thread may call it.")
      .def(
          "profile",
          [](ArraySession& session, nb::handle feeds, int runs) { return session.profile(feeds, runs).steps; },
          nb::arg("feeds").none(), nb::arg("runs") = 1,
          "Runs the model this many times, and lists its steps with their times.")
      .def("reset", &ArraySession::reset, "Puts the model's variables back as they were before the first run.")
      .def_prop_ro("arena", &ArraySession::arena)
      .def_prop_ro("stats", &ArraySession::stats);
}

void define_model(nb::module_& module) {
  nb::class_<TensorSpec>(module, "TensorSpec")
      .def_prop_ro("name", [](const TensorSpec& spec) { return to_text(spec.name); })
      .def_prop_ro("alias", [](const TensorSpec& spec) { return to_text(spec.alias); })
      .def_prop_ro("dtype", [](const TensorSpec& spec) { return to_dtype(spec.info.type); })
      .def_prop_ro("shape",
                   [](const TensorSpec& spec) {
                     return is_ranked(spec.info.shape) ? std::optional(spec.info.shape) : std::nullopt;
                   })
      .def_prop_ro("scales", [](const TensorSpec& spec) { return to_vector(spec.info.quantization.scales()); })
      .def_prop_ro("zero_points",
                   [](const TensorSpec& spec) { return to_vector(spec.info.quantization.zero_points()); })
      .def_prop_ro("axis", [](const TensorSpec& spec) { return spec.info.quantization.axis(); });

  nb::class_<Model>(module, "Model")
      .def_prop_ro("inputs", [](const Model& model) { return to_vector(model.inputs()); })
      .def_prop_ro("outputs", [](const Model& model) { return to_vector(model.outputs()); })
      .def("arena_bytes",
           [](const Model& model, const std::vector<Shape>& shapes) {
             const nb::gil_scoped_release released;
             return whole_arena_bytes(model.describe(shapes));
           })
      .def("prove_independent_rows", &Model::prove_independent_rows, nb::call_guard<nb::gil_scoped_release>())
      .def("session", [](const Model& model, bool forbid_copies, const Arena& arena) {
        return ArraySession(model, forbid_copies, arena);
      });

  nb::class_<LoadOptions>(module, "LoadOptions")
      .def("__init__", [](LoadOptions* load) { new (load) LoadOptions{.should_stop = run_signal_handlers}; })
      .def_rw("backends", &LoadOptions::backends)
      .def_rw("threads", &LoadOptions::threads)
      .def_rw("backend_paths", &LoadOptions::backend_paths)
      .def_rw("signature", &LoadOptions::signature)
      .def_rw("input_strides", &LoadOptions::input_strides)
      .def_rw("arena_limit", &LoadOptions::arena_limit)
      .def_rw("memory_limit", &LoadOptions::memory_limit)
      .def("set_timeout", [](LoadOptions& load, double seconds) { load.timeout.emplace(seconds); })
      .def("set_observer", set_observer)
      .def("set_option",
           [](LoadOptions& load, const std::string& key, const std::string& text) { load.options[key] = text; });
}

/// The model, and the locations of its external data, which need not be UTF-8.
nb::tuple load_file(const std::filesystem::path& file, const LoadOptions& options) {
  std::vector<std::string> locations;
  Model model = [&] {
    const nb::gil_scoped_release released;
    return load(file, options, locations);
  }();
  nb::list listed;
  for (const std::string& location : locations) listed.append(nb::bytes(location.data(), location.size()));
  return nb::make_tuple(std::move(model), listed);
}

std::span<const std::byte> span_of(const nb::bytes& content) {
  return {static_cast<const std::byte*>(content.data()), content.size()};
}

Model load_bytes(const nb::bytes& content, const LoadOptions& options, const nb::dict& external_data) {
  ExternalData given;
  for (const auto& [key, data] : external_data) {
    const auto location = nb::cast<nb::bytes>(key);
    given[std::string(location.c_str(), location.size())] = span_of(nb::cast<nb::bytes>(data));
  }
  const std::span bytes = span_of(content);
  const nb::gil_scoped_release released;
  return load(bytes, options, given);
}

nb::tuple compile_file(const std::filesystem::path& source, const std::filesystem::path& output,
                       const LoadOptions& options, const std::vector<Shape>& input_shapes) {
  const CompileReport report = [&] {
    const nb::gil_scoped_release released;
    return compile(source, output, options, input_shapes);
  }();
  return nb::make_tuple(nb::make_tuple(report.file_bytes, report.source_bytes, report.packed_bytes, report.has_graph,
                                       report.instruction_set),
                        report.input_shapes);
}

nb::list backend_statuses(const std::vector<std::filesystem::path>& backend_paths) {
  nb::list statuses;
  for (const BackendStatus& status : list_backends(backend_paths)) {
    statuses.append(nb::make_tuple(to_text(status.id), status.available, to_text(status.detail)));
  }
  return statuses;
}

void define_module(nb::module_& module) {
  // Objects that a program still holds as it exits are no fault, and the library never prints.
  nb::set_leak_warnings(false);
  import_numpy();
  module.attr("__version__") = to_text(version());
  define_error(module);
  define_profile(module);
  define_session(module);
  define_model(module);
  module.def("load_file", load_file);
  module.def("load_bytes", load_bytes);
  module.def("compile_file", compile_file);
  module.def("list_backends", backend_statuses);
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_native, module) { tenon::python::define_module(module); }

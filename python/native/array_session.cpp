#include "array_session.hpp"

#include <nanobind/stl/string.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "arrays.hpp"
#include "errors.hpp"
#include "tenon/core/error.hpp"
#include "tenon/core/spelling.hpp"

namespace tenon::python {
namespace {

std::vector<nb::str> names_of(std::span<const TensorSpec> specs) {
  std::vector<nb::str> names;
  for (const TensorSpec& spec : specs) names.push_back(to_text(spec.name));
  return names;
}

/// As `dict` tells. A type that is written in C may be a `Mapping` without having the flag for that.
bool is_mapping(nb::handle object) {
  // Dicts and NumPy's arrays are spared the look-up, which takes longest when it fails.
  return PyDict_Check(object.ptr()) || (PyObject_CheckBuffer(object.ptr()) == 0 && nb::hasattr(object, "keys"));
}

nb::dict as_dict(nb::handle mapping, const char* argument) {
  if (PyDict_CheckExact(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  if (!is_mapping(mapping)) {
    throw Error(ErrorCode::invalid_argument,
                std::string(argument) + " must be a dict from names to arrays, not " + class_name(mapping));
  }
  nb::dict copy;
  copy.update(mapping);
  return copy;
}

/// Invalid if there is none.
nb::object find(nb::handle dict, nb::handle key) {
  PyObject* value = PyDict_GetItemWithError(dict.ptr(), key.ptr());
  if (value == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  return nb::borrow(value);
}

std::vector<Alias> aliases_of(std::span<const TensorSpec> specs) {
  std::vector<Alias> aliases;
  for (const TensorSpec& spec : specs) {
    if (!spec.alias.empty()) aliases.push_back({to_text(spec.alias), to_text(spec.name)});
  }
  return aliases;
}

/// `arrays`, or a copy in which names take the place of aliases.
nb::dict without_aliases(const nb::dict& arrays, const std::vector<Alias>& aliases, const char* role) {
  nb::dict renamed = arrays;
  for (const auto& [alias, name] : aliases) {
    const nb::object array = find(arrays, alias);
    if (!array.is_valid()) continue;
    if (arrays.contains(name))
      throw Error(ErrorCode::invalid_argument, std::string("the ") + role + " " + nb::repr(alias).c_str() +
                                                   " is given twice, once under its other name");
    if (renamed.is(arrays)) renamed = nb::cast<nb::dict>(arrays.attr("copy")());
    renamed[name] = array;
    nb::del(renamed[alias]);
  }
  return renamed;
}

/// Throws if a key is not among `names`.
void require_known_keys(const nb::dict& arrays, const std::vector<nb::str>& names, const char* role) {
  for (const auto& item : arrays) {
    if (std::ranges::any_of(names, [&](const nb::str& name) { return name.equal(item.first); })) continue;
    std::string known;
    std::vector<std::string> spellings;
    for (const nb::str& name : names) {
      known += (known.empty() ? "" : ", ") + std::string(nb::repr(name).c_str());
      spellings.emplace_back(name.c_str());
    }
    std::string key;
    const std::string suggestion = nb::try_cast(item.first, key) ? did_you_mean(key, spellings) : "";
    throw Error(ErrorCode::invalid_argument, std::string("the model has no ") + role + " " +
                                                 nb::repr(item.first).c_str() + "; it has " +
                                                 (known.empty() ? "none" : known) + suggestion);
  }
}

/// A dict that later changes to `mapping` do not reach.
nb::object snapshot(nb::handle mapping, const char* argument) { return as_dict(mapping, argument).attr("copy")(); }

RunOptions run_options(nb::handle timeout) {
  RunOptions options{.should_stop = run_signal_handlers};
  if (timeout.is_none()) return options;
  double seconds = 0;
  if (!nb::try_cast(timeout, seconds)) {
    throw Error(ErrorCode::invalid_argument, "timeout must be a number of seconds, not " + class_name(timeout));
  }
  options.timeout.emplace(seconds);
  return options;
}

}  // namespace

bool run_signal_handlers() {
  if (gettid() != getpid()) return false;  // Only the main thread runs them, so no other need wait for the GIL.
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  return false;
}

/// Holds the session for one call, and leaves nothing bound however the call ends.
class ArraySession::Call {
 public:
  explicit Call(ArraySession& owner) : owner_(owner) {
    owner.require_idle();
    owner.busy_ = true;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    owner_.session_.unbind();
    owner_.bound_.clear();
    owner_.late_.clear();
    owner_.busy_ = false;
  }

 private:
  ArraySession& owner_;
};

ArraySession::ArraySession(Model model, bool forbid_copies, Arena arena)
    : model_(std::move(model)),
      options_{.forbid_copies = forbid_copies, .arena = std::move(arena)},
      session_(model_.session(options_)),
      input_names_(names_of(model_.inputs())),
      output_names_(names_of(model_.outputs())),
      input_aliases_(aliases_of(model_.inputs())),
      output_aliases_(aliases_of(model_.outputs())) {}

nb::dict ArraySession::run(nb::handle feeds, nb::handle outputs, nb::handle timeout) try {
  RunOptions options = run_options(timeout);
  const Call call(*this);
  const size_t bytes_copied = bind_inputs(feeds);
  if (!session_.is_prepared()) prepare(options);
  nb::dict results = bind_outputs(outputs);
  {
    const nb::gil_scoped_release released;
    session_.run(options);
  }
  stats_ = session_.stats();
  stats_.bytes_copied += bytes_copied + copy_late_outputs(results);
  return results;
} catch (const Error& error) {
  if (error.code() != ErrorCode::timeout) throw;
  // The session knows only what compiling left of it.
  throw Error(error.code(), nb::str("the run passed its timeout of {} seconds").format(timeout).c_str());
}

nb::object ArraySession::run_once(const nb::tuple& inputs, nb::handle timeout) {
  const bool is_by_name = inputs.size() == 1 && is_mapping(inputs[0]);
  const nb::object feeds = is_by_name ? nb::object(inputs[0]) : nb::object(feeds_in_order(inputs));
  nb::object results = run(feeds, nb::none(), timeout);
  session_.reset();
  return output_names_.size() == 1 ? find(results, output_names_[0]) : results;
}

nb::dict ArraySession::feeds_in_order(const nb::tuple& arrays) const {
  if (arrays.size() != input_names_.size()) {
    std::string names;
    for (const TensorSpec& spec : model_.inputs()) names += (names.empty() ? "\"" : ", \"") + spec.name + '"';
    throw Error(ErrorCode::invalid_argument, "run needs an array for each of the model's inputs (" +
                                                 (names.empty() ? "none" : names) + "), but got " +
                                                 std::to_string(arrays.size()));
  }
  nb::dict feeds;
  for (size_t index = 0; index < input_names_.size(); ++index) feeds[input_names_[index]] = arrays[index];
  return feeds;
}

void ArraySession::prepare(RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  const nb::gil_scoped_release released;
  const Clock::time_point start = Clock::now();
  session_.prepare(options);
  const Seconds taken = Clock::now() - start;
  if (options.timeout) options.timeout = std::max(*options.timeout - taken, Seconds(1e-9));
}

nb::object ArraySession::run_async(nb::handle feeds, nb::handle outputs, nb::handle timeout) {
  // A thread of Python's own is waited for as the interpreter ends. A child process needs a new one.
  if (executor_process_ != getpid()) {
    executor_ = nb::module_::import_("concurrent.futures").attr("ThreadPoolExecutor")(1, "tenon");
    executor_process_ = getpid();
  }
  return executor_.attr("submit")(nb::find(*this).attr("run"), snapshot(feeds, "feeds"),
                                  outputs.is_none() ? nb::none() : snapshot(outputs, "outputs"),
                                  nb::arg("timeout") = timeout);
}

Profile ArraySession::profile(nb::handle feeds, int runs) {
  const Call call(*this);
  bind_inputs(feeds);
  const nb::gil_scoped_release released;
  return session_.profile(runs, {.should_stop = run_signal_handlers});
}

void ArraySession::reset() {
  require_idle();
  session_.reset();
}

void ArraySession::require_idle() const {
  if (!busy_) return;
  throw Error(ErrorCode::invalid_argument,
              "this session is already running; give each thread its own, from model.session()");
}

size_t ArraySession::bind_inputs(nb::handle arrays) {
  const nb::dict feeds = without_aliases(as_dict(arrays, "feeds"), input_aliases_, "input");
  const std::span<const TensorSpec> specs = model_.inputs();
  if (feeds.size() > specs.size()) require_known_keys(feeds, input_names_, "input");
  size_t bytes_copied = 0;
  for (size_t index = 0; index < specs.size(); ++index) {
    const nb::object given = find(feeds, input_names_[index]);
    if (!given.is_valid()) {
      require_known_keys(feeds, input_names_, "input");
      refuse("input", specs[index].name, "is missing; give it an array of " + to_string(specs[index].info));
    }
    InputArray input = read_array(given, specs[index].name, options_.forbid_copies);
    session_.bind_input(index, input.view());
    bytes_copied += input.bytes_copied;
    bound_.push_back(std::move(input.owner));
  }
  return bytes_copied;
}

nb::dict ArraySession::bind_outputs(nb::handle outputs) {
  nb::object given;
  if (!outputs.is_none()) {
    given = without_aliases(as_dict(outputs, "outputs"), output_aliases_, "output");
    require_known_keys(nb::borrow<nb::dict>(given), output_names_, "output");
  }
  nb::dict results;
  for (size_t index = 0; index < output_names_.size(); ++index) {
    const TensorInfo& info = session_.output_info(index);
    const nb::object chosen = given.is_valid() ? find(given, output_names_[index]) : nb::object();
    if (!is_fixed(info.shape) && !chosen.is_valid()) {
      if (options_.forbid_copies) {
        throw Error(ErrorCode::unsupported,
                    "copies are forbidden, but the output \"" + model_.outputs()[index].name +
                        "\" needs one: only the run tells its shape; give it an array in outputs");
      }
      late_.push_back(index);
      results[output_names_[index]] = nb::none();  // keeps its place in the order
      continue;
    }
    OutputArray array =
        chosen.is_valid() ? writable_array(chosen, info, model_.outputs()[index].name) : new_array(info);
    if (is_fixed(info.shape)) {
      session_.bind_output(index, array.bytes);
    } else {
      session_.bind_output(index, array.handle(info.type));
    }
    results[output_names_[index]] = chosen.is_valid() ? chosen : array.owner;
    bound_.push_back(std::move(array.owner));
  }
  return results;
}

size_t ArraySession::copy_late_outputs(nb::dict& results) {
  size_t bytes_copied = 0;
  for (const size_t index : late_) {
    const TensorView view = session_.output(index);
    const TensorInfo info{view.type, {view.shape.begin(), view.shape.end()}};
    const OutputArray array = new_array(info);
    std::copy_n(static_cast<const std::byte*>(view.data), array.bytes.size(), array.bytes.data());
    results[output_names_[index]] = array.owner;
    bytes_copied += array.bytes.size();
  }
  return bytes_copied;
}

}  // namespace tenon::python

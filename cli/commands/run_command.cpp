#include <algorithm>
#include <filesystem>
#include <future>
#include <utility>

#include "commands.hpp"
#include "commands/inner_tensors.hpp"
#include "files/npz.hpp"
#include "files/write_file.hpp"
#include "inputs/inputs.hpp"
#include "messages.hpp"
#include "progress.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

/// The arguments of each run: one, or one for each file of the folder that is among them.
class RunList {
 public:
  explicit RunList(const Job& job) : arguments_(job.inputs.begin(), job.inputs.end()) {
    std::error_code error;
    for (size_t index = 0; index < arguments_.size(); ++index) {
      const std::string& path = arguments_[index].path;
      if (!fs::is_directory(path, error)) continue;
      if (is_folder()) fail("give one folder at most; for several inputs that vary, fill it with .npz files");
      varying_ = index;
      for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
        std::error_code ignored;
        const std::string name = entry.path().filename();
        if (!name.starts_with('.') && !entry.is_directory(ignored)) files_.push_back(name);
      }
      if (error) fail("{}: cannot read the folder: {}", path, error.message());
      if (files_.empty()) fail("{}: the folder has no files; those in its own folders do not count", path);
      std::ranges::sort(files_);
    }
  }

  bool is_folder() const { return !files_.empty(); }
  size_t size() const { return is_folder() ? files_.size() : 1; }
  std::string file(size_t run) const { return is_folder() ? files_[run] : ""; }

  /// On a thread of its own, since decoding a picture takes as long as loading or running a small model.
  std::future<std::vector<InputFile>> start_reading(size_t run) const {
    std::vector<FileArgument> arguments = arguments_;
    if (is_folder()) arguments[varying_].path = fs::path(arguments[varying_].path) / files_[run];
    return std::async(std::launch::async | std::launch::deferred,
                      [arguments = std::move(arguments)] { return read_input_files(arguments); });
  }

 private:
  std::vector<FileArgument> arguments_;
  size_t varying_ = 0;
  std::vector<std::string> files_;
};

RunResult run_once(const Model& model, const RunCommand& command, const Labels& labels,
                   std::span<const InputFile> files) {
  const std::vector<Tensor> inputs = fit_inputs(model, command.job, files);
  RunResult result;
  for (Tensor& tensor : model.run({inputs.begin(), inputs.end()})) {
    const size_t index = result.outputs.size();
    if (index < labels.values.size()) result.value_labels.push_back(label_values(tensor, labels.values[index]));
    result.outputs.push_back(
        {model.outputs()[index].name, command.dequantizes ? dequantized(tensor) : std::move(tensor)});
  }
  result.value_labels.resize(result.outputs.size());
  constexpr int usual_top = 5;
  const int top = command.top.value_or(labels.source.empty() ? 0 : usual_top);
  if (top > 0) result.top = top_classes(result.outputs, labels, top);
  return result;
}

void add_arrays(const RunResult& result, const std::vector<InnerTensor>& inner, bool dequantizes,
                std::vector<NamedTensor>& arrays) {
  const std::string folder = result.file.empty() ? "" : result.file + "/";
  for (const auto& [name, tensor] : result.outputs) arrays.push_back({folder + name, tensor});
  for (const auto& [origin, tensor] : inner) {
    arrays.push_back(
        {fmt::format("{}{}{}", folder, inner_prefix, origin.name), dequantizes ? dequantized(tensor) : tensor});
  }
}

}  // namespace

RunReport execute(const RunCommand& command) {
  const Job& job = command.job;
  const RunList runs(job);
  std::future<std::vector<InputFile>> next = runs.start_reading(0);
  Recorder recorder;
  const Model model = load(job.model, command.saves_inner ? recorder.attached_to(job.load, Observed::steps) : job.load);
  const Labels labels = command.labels ? labels_in_file(*command.labels) : labels_in_model(model, job);

  RunReport report{.is_folder = runs.is_folder(), .top_shown = command.top.value_or(1)};
  std::vector<NamedTensor> arrays;
  Progress progress;
  for (size_t run = 0; run < runs.size(); ++run) {
    if (runs.is_folder()) progress.show(static_cast<double>(run) / runs.size(), run, "files");
    auto files = std::exchange(next, run + 1 < runs.size() ? runs.start_reading(run + 1) : decltype(next)());
    RunResult& result = report.results.emplace_back();
    try {
      result = run_once(model, command, labels, files.get());
    } catch (const Error& error) {
      if (!runs.is_folder()) throw;
      result.error = error.what();
    }
    result.file = runs.file(run);
    const std::vector<InnerTensor> inner = recorder.take();
    if (command.output && result.error.empty()) add_arrays(result, inner, command.dequantizes, arrays);
  }
  // That is a fault of the options rather than of a thousand files.
  const auto has_run = [](const RunResult& result) { return result.error.empty(); };
  if (std::ranges::none_of(report.results, has_run))
    fail("no file could be run; the first: {}", report.results[0].error);
  if (command.output) write_file(*command.output, to_npz(arrays));
  for (const RunResult& result : report.results) {
    if (!has_run(result)) tell(fmt::format("left out {}: {}", result.file, result.error));
  }
  return report;
}

}  // namespace tenon::cli

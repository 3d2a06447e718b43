// Ordinary runs alone decide whether the outputs agree. Runs that show inner tensors only look for the cause.
#include <algorithm>
#include <cmath>
#include <map>

#include "commands.hpp"
#include "commands/inner_tensors.hpp"
#include "files/npz.hpp"
#include "files/text_tensor.hpp"
#include "inputs/inputs.hpp"
#include "messages.hpp"

namespace tenon::cli {
namespace {

using TensorsByName = std::map<std::string, Tensor, std::less<>>;

std::string listed(std::span<const std::string> names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ",") + name;
  return text;
}

/// Moves the options of those backends that only the reference has.
LoadOptions split_off_reference(LoadOptions& own, const std::vector<std::string>& backends) {
  LoadOptions reference = own;
  reference.backends = backends;
  std::erase_if(reference.options, [&](const auto& option) {
    const std::string_view id = backend_id(std::string_view(option.first).substr(0, option.first.find('.')));
    return std::ranges::count(backends, id, backend_id) == 0 || std::ranges::count(own.backends, id, backend_id) != 0;
  });
  for (const auto& [key, value] : reference.options) own.options.erase(key);
  return reference;
}

/// Text has neither shape nor type. For a quantized output, whole numbers are stored values and others real ones.
Tensor saved_text(const Text& text, const TensorInfo& output) {
  const Tensor numbers = parse_text_tensor(text.content, DataType::float64, true).values;
  const int64_t count = numbers.info().element_count();
  const bool are_whole =
      std::ranges::all_of(numbers.values<double>(), [](double value) { return value == std::floor(value); });
  const Shape shape = count == output.element_count() ? output.shape : Shape{count};
  if (!are_whole || is_float(output.type)) return {{DataType::float64, shape}, numbers.bytes()};
  const DataType type = output.type == DataType::uint64 ? output.type : DataType::int64;
  return {{type, shape}, parse_text_tensor(text.content, type, true).values.bytes()};
}

class Comparison {
 public:
  explicit Comparison(const CompareCommand& command) : command_(command), own_(command.job.load) {}

  CompareReport run() {
    const bool has_files = command_.against_files;
    const LoadOptions reference = has_files ? LoadOptions() : split_off_reference(own_, command_.against);
    const std::vector<Tensor> outputs = run_own_backends();
    const std::vector<Tensor> expected = has_files ? read_saved(outputs) : run_on(reference);
    CompareReport report{listed(own_.backends), listed(command_.against)};
    for (size_t index = 0; index < outputs.size(); ++index) {
      report.outputs.push_back(
          compare_tensors(specs_[index].name, outputs[index], expected[index], command_.tolerance));
    }
    if (report.agrees()) return report;
    try {
      has_files ? search_saved(report) : search(reference, report);
    } catch (const Error& error) {
      note(fmt::format("the inner tensors could not be compared: {}", error.what()));
    }
    return report;
  }

 private:
  std::vector<Tensor> run_own_backends() {
    const Model model = load(command_.job.model, own_);
    inputs_ = given_or_random_inputs(model, command_.job);
    specs_.assign(model.outputs().begin(), model.outputs().end());
    return model.run({inputs_.begin(), inputs_.end()});
  }

  std::vector<Tensor> run_on(const LoadOptions& options) const {
    return load(command_.job.model, options).run({inputs_.begin(), inputs_.end()});
  }

  std::vector<InnerTensor> observe(const LoadOptions& options, Observed tensors) const {
    Recorder recorder;
    run_on(recorder.attached_to(options, tensors));
    return recorder.take();
  }

  TensorsByName observe_by_name(const LoadOptions& options, Observed tensors) const {
    TensorsByName named;
    for (InnerTensor& inner : observe(options, tensors))
      named.emplace(array_name(inner.origin.name), std::move(inner.tensor));
    return named;
  }

  std::vector<Tensor> read_saved(std::span<const Tensor> outputs) {
    std::vector<InputFile> files =
        read_input_files(std::vector<FileArgument>(command_.against.begin(), command_.against.end()));
    const auto is_inner = [](const InputFile& file) { return file.must_match && file.name.starts_with(inner_prefix); };
    for (InputFile& file : files) {
      auto* tensor = std::get_if<Tensor>(&file.content);
      if (tensor != nullptr && is_inner(file))
        saved_inner_.emplace(array_name(file.name.substr(inner_prefix.size())), std::move(*tensor));
    }
    std::erase_if(files, is_inner);
    std::vector<Tensor> saved;
    for (const InputFile* file : assign_files(specs_, files, "output")) {
      const auto* text = std::get_if<Text>(&file->content);
      const auto* tensor = std::get_if<Tensor>(&file->content);
      if (text == nullptr && tensor == nullptr) fail("{}: saved outputs must be .npz, .npy, .pb or text", file->path);
      const TensorInfo& info = outputs[saved.size()].info();
      saved.push_back(tensor != nullptr ? *tensor : about(file->path, [&] { return saved_text(*text, info); }));
    }
    return saved;
  }

  std::optional<Departure> first_departure(std::span<const InnerTensor> shown, const TensorsByName& expected) const {
    size_t agreed = 0;
    for (const auto& [origin, tensor] : shown) {
      const auto other = expected.find(array_name(origin.name));
      if (other == expected.end()) continue;
      Difference difference = compare_tensors(origin.name, tensor, other->second, command_.tolerance);
      if (difference.departs()) return Departure{origin, std::move(difference), agreed};
      ++agreed;
    }
    return std::nullopt;
  }

  void search_saved(CompareReport& report) const {
    if (saved_inner_.empty()) return;
    report.first = first_departure(observe(own_, Observed::steps), saved_inner_);
    report.cause = report.first ? Cause::step : Cause::hidden;
  }

  void search(const LoadOptions& reference, CompareReport& report) const {
    report.first = first_departure(observe(own_, Observed::steps), observe_by_name(reference, Observed::steps));
    report.cause = report.first ? Cause::step : Cause::hidden;
    if (!report.first) return;

    // Whatever departs after that step is another matter.
    std::vector<InnerTensor> apart = observe(own_, Observed::nodes);
    const auto last = std::ranges::find_if(
        apart, [&](const InnerTensor& inner) { return inner.origin.name == report.first->origin.name; });
    if (last == apart.end()) return;
    const auto node = first_departure({apart.begin(), last + 1}, observe_by_name(reference, Observed::nodes));
    report.cause = node ? Cause::node : Cause::fusion;
    if (node) report.first = node;
  }

  const CompareCommand& command_;
  LoadOptions own_;
  std::vector<Tensor> inputs_;
  std::vector<TensorSpec> specs_;  // of the outputs
  TensorsByName saved_inner_;
};

}  // namespace

bool CompareReport::agrees() const { return std::ranges::none_of(outputs, &Difference::departs); }

CompareReport execute(const CompareCommand& command) { return Comparison(command).run(); }

}  // namespace tenon::cli

#include "commands/labels.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>

#include "codecs/codecs.hpp"
#include "files/label_file.hpp"
#include "files/read_file.hpp"
#include "inputs/inputs.hpp"
#include "inputs/tensor_input.hpp"
#include "messages.hpp"
#include "tenon/runtime/compile.hpp"

namespace tenon::cli {
namespace {

/// The length of an output that is one row of scores, whatever axes of size 1 surround it. Otherwise 0.
size_t class_count_of(const TensorInfo& info) {
  const bool one_row = std::ranges::count_if(info.shape, [](int64_t size) { return size != 1; }) <= 1;
  return one_row && is_fixed(info.shape) ? info.element_count() : 0;
}

size_t class_count(const NamedTensor& output) { return class_count_of(output.tensor.info()); }

/// Label files made for models with a class for "none of these" start with such a line.
bool is_background(std::string label) {
  std::erase(label, '_');
  std::ranges::transform(label, label.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return label == "background" || label == "dummy" || label == "???";
}

const NamedTensor* find_scores(std::span<const NamedTensor> outputs, size_t classes) {
  const auto found = std::ranges::find(outputs, classes, class_count);
  return classes == 0 || found == outputs.end() ? nullptr : &*found;
}

[[noreturn]] void explain_misfit(std::span<const NamedTensor> outputs, std::span<const std::string> labels) {
  const auto row = std::ranges::find_if(outputs, class_count);
  if (row == outputs.end()) fail("no output of the model is one row of class scores; leave out --labels");
  const size_t classes = class_count(*row);
  std::string remedy = "give the model's own labels, one on each line";
  if (labels.size() + 1 == classes) {
    remedy = labels.empty() || !is_background(labels[0])
                 ? "if the model's class 0 is the background, as in many ImageNet models, add that as the first line"
                 : "one line is missing";
  } else if (labels.size() == classes + 1) {
    remedy = fmt::format("if the first line, \"{}\", is a heading, remove it", labels[0]);
  }
  fail("there are {} labels, but output \"{}\" has {} classes; {}", labels.size(), row->name, classes, remedy);
}

/// The output that has a score for each label, if need be after dropping one for the background.
const NamedTensor& fit_labels(std::span<const NamedTensor> outputs, std::span<const std::string>& labels) {
  if (const NamedTensor* output = find_scores(outputs, labels.size())) return *output;
  const bool has_background = !labels.empty() && is_background(labels[0]);
  const NamedTensor* output = has_background ? find_scores(outputs, labels.size() - 1) : nullptr;
  if (output == nullptr) explain_misfit(outputs, labels);
  note(fmt::format("the model has {} classes, so the first of the {} labels, \"{}\", is left out", labels.size() - 1,
                   labels.size(), labels[0]));
  labels = labels.subspan(1);
  return *output;
}

/// The archive at the end of a .tflite file, which is opened when a file is first asked for.
class PackedFiles {
 public:
  explicit PackedFiles(std::string model) : model_(std::move(model)) {}

  /// Blank ones count, since the model goes by position. The model runs without its labels, so no fault is an error.
  std::vector<std::string> lines_of(const std::string& name) {
    std::vector<std::string> lines;
    if (name.empty()) return lines;
    try {
      if (!entries_) {
        const std::string file = read_file(model_);
        const std::span model = source_model(std::as_bytes(std::span(file)));
        entries_ = parse_zip({reinterpret_cast<const char*>(model.data()), model.size()});
      }
      const auto entry = std::ranges::find(*entries_, name, &ZipEntry::name);
      if (entry == entries_->end()) fail("the file lacks them");
      std::istringstream text(entry->content);
      for (std::string line; std::getline(text, line);) lines.push_back(line.substr(0, line.find('\r')));
    } catch (const Error& error) {
      note(fmt::format("the model's own labels, \"{}\", are left out: {}", name, error.what()));
    }
    return lines;
  }

 private:
  std::string model_;
  std::optional<std::vector<ZipEntry>> entries_;
};

}  // namespace

Labels labels_in_file(const std::string& path) {
  return {path, about(path, [&] { return parse_labels(read_file(path)); })};
}

Labels labels_in_model(const Model& model, const Job& job) {
  const std::vector<Annotation> annotations = annotations_of(model, job).outputs;
  Labels labels;
  PackedFiles files(job.model);
  for (size_t index = 0; index < annotations.size(); ++index) {
    labels.values.push_back(files.lines_of(annotations[index].value_labels));
    const TensorSpec& spec = model.outputs()[index];
    const size_t classes = class_count_of({spec.info.type, with_batch_of_one(spec.info.shape)});
    if (labels.output || classes == 0 || annotations[index].axis_labels.empty()) continue;
    std::vector<std::string> lines = files.lines_of(annotations[index].axis_labels);
    if (lines.size() == classes) {
      labels.source = job.model;
      labels.classes = std::move(lines);
      labels.output = index;
    } else if (!lines.empty()) {
      note(fmt::format("the model's own {} labels are left out, since it has {} classes", lines.size(), classes));
    }
  }
  return labels;
}

std::vector<RankedClass> top_classes(std::span<const NamedTensor> outputs, const Labels& labels, size_t count) {
  const NamedTensor* output = nullptr;
  std::span<const std::string> names = labels.classes;
  if (labels.source.empty()) {
    const auto row = std::ranges::find_if(outputs, class_count);
    if (row == outputs.end()) fail("no output of the model is one row of class scores; leave out --top");
    output = &*row;
  } else if (labels.output) {
    output = find_scores(outputs.subspan(*labels.output, 1), names.size());
    if (output == nullptr) return {};  // a batch of several
  } else {
    output = about(labels.source, [&] { return &fit_labels(outputs, names); });
  }
  if (outputs.size() > 1) note(fmt::format("the classes are those of output \"{}\"", output->name));

  const std::vector<double> scores = real_values(output->tensor);
  std::vector<RankedClass> top;
  for (const size_t index : largest_indices(scores, count)) {
    top.push_back({index, names.empty() ? "" : names[index], scores[index]});
  }
  return top;
}

std::vector<std::string> label_values(const Tensor& tensor, std::span<const std::string> labels) {
  std::vector<std::string> named;
  if (labels.empty()) return named;
  for (const double value : real_values(tensor)) {
    const bool has_label = value >= 0 && value < static_cast<double>(labels.size()) && value == std::floor(value);
    named.push_back(has_label ? labels[static_cast<size_t>(value)] : "");
  }
  return named;
}

}  // namespace tenon::cli

#include "inputs/inputs.hpp"

#include <algorithm>
#include <random>

#include "inputs/tensor_input.hpp"
#include "messages.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {
namespace {

Tensor fit_input(const InputFile& file, const TensorSpec& spec, size_t position, const Model& model, const Job& job) {
  if (const auto* array = std::get_if<Tensor>(&file.content)) return array_input(*array, spec, job.quantizes);
  if (const auto* text = std::get_if<Text>(&file.content)) return text_input(text->content, spec, job.quantizes);
  if (const auto* picture = std::get_if<Picture>(&file.content)) return picture_input(*picture, spec, job.picture);
  SoundOptions options = job.sound;
  if (!options.rate) options.rate = annotations_of(model, job).inputs[position].sample_rate;
  return sound_input(std::get<Sound>(file.content), spec, options);
}

Tensor random_tensor(const TensorInfo& info, std::mt19937& generator) {
  // Plain wide integers are often indices, for which only the smallest values are sure to be valid.
  const bool any_value = info.quantization || size_of(info.type) == 1;
  const auto [low, high] = any_value ? integer_limits(info.type) : std::pair(0.0, 1.0);
  std::uniform_real_distribution<double> distribution(low, high);
  std::vector<double> values(info.element_count());
  std::ranges::generate(values, [&] { return distribution(generator); });
  return from_stored_values(info, values);
}

}  // namespace

Annotations annotations_of(const Model& model, const Job& job) {
  // The metadata is of the main graph, and a count that differs leaves open which tensor each entry belongs to.
  Annotations annotations =
      job.load.signature.empty() ? read_annotations(std::filesystem::path(job.model)) : Annotations();
  if (annotations.inputs.size() != model.inputs().size()) annotations.inputs.assign(model.inputs().size(), {});
  if (annotations.outputs.size() != model.outputs().size()) annotations.outputs.assign(model.outputs().size(), {});
  return annotations;
}

std::vector<TensorSpec> narrowed_inputs(const Model& model, const Job& job) {
  std::vector<TensorSpec> specs(model.inputs().begin(), model.inputs().end());
  std::vector<bool> is_given(specs.size());
  for (const auto& [name, shape] : job.shapes) {
    if (!name && specs.size() != 1) fail("{}; name one of these in --shape NAME=D,D", describe_specs(specs, "input"));
    const size_t index = name ? position_of(specs, *name, "input") : 0;
    TensorSpec& spec = specs[index];
    if (is_given[index]) fail("the shape of input \"{}\" is given twice", spec.name);
    if (!has_shape(spec.info, shape)) {
      fail("input \"{}\" is {}, so --shape cannot make it {}", spec.name, to_string(spec.info), to_string(shape));
    }
    is_given[index] = true;
    spec.info.shape = shape;
  }
  return specs;
}

std::vector<Shape> planned_shapes(const Model& model, const Job& job) {
  std::vector<Shape> shapes;
  for (const TensorSpec& spec : narrowed_inputs(model, job)) {
    shapes.push_back(with_batch_of_one(spec.info.shape));
    if (is_fixed(shapes.back())) continue;
    fail(
        "input \"{0}\" is {1}, so its size is open; give a file for each input, or every dimension, as in --shape "
        "\"{0}=D,D\"",
        spec.name, to_string(spec.info));
  }
  return shapes;
}

std::vector<Tensor> fit_inputs(const Model& model, const Job& job, std::span<const InputFile> files) {
  const std::vector<TensorSpec> specs = narrowed_inputs(model, job);
  std::vector<Tensor> inputs;
  for (const InputFile* file : assign_files(specs, files, "input")) {
    const size_t index = inputs.size();
    inputs.push_back(about(file->path, [&] { return fit_input(*file, specs[index], index, model, job); }));
  }
  return inputs;
}

std::vector<Tensor> given_or_random_inputs(const Model& model, const Job& job) {
  if (!job.inputs.empty()) {
    return fit_inputs(model, job, read_input_files(std::vector<FileArgument>(job.inputs.begin(), job.inputs.end())));
  }
  std::mt19937 generator;
  std::vector<Tensor> inputs;
  for (const Shape& shape : planned_shapes(model, job)) {
    const TensorInfo& declared = model.inputs()[inputs.size()].info;
    inputs.push_back(random_tensor({declared.type, shape, declared.quantization}, generator));
  }
  return inputs;
}

Session session_on(const Model& model, std::span<const Tensor> inputs) {
  Session session = model.session();
  for (size_t index = 0; index < inputs.size(); ++index) session.bind_input(index, inputs[index]);
  return session;
}

}  // namespace tenon::cli

#include "arguments.hpp"
#include "objects.hpp"
#include "tenon/core/version.hpp"
#include "tenon/runtime/backends.hpp"
#include "tenon/runtime/compile.hpp"

using namespace tenon;
using namespace tenon::c_api;

namespace {

std::vector<std::filesystem::path> folders(const char* const* paths, size_t count) {
  std::vector<std::filesystem::path> result;
  for (const char* path : array(paths, count, "backend_paths")) result.emplace_back(text(path, "backend_paths[i]"));
  return result;
}

ParallelFor from_c(TenonParallelFor parallel_for, void* pool) {
  using Task = std::function<void(int)>;
  return [=](int count, const Task& task) {
    const auto call = [](void* job, int32_t index) { (*static_cast<const Task*>(job))(index); };
    parallel_for(pool, count, call, const_cast<Task*>(&task));
  };
}

LoadOptions from_c(const TenonLoadOptions* options) {
  const TenonLoadOptions given = read_options(options);
  LoadOptions result{.threads = given.threads};
  if (given.signature != nullptr) result.signature = given.signature;
  if (given.arena_limit != 0) result.arena_limit = given.arena_limit;
  if (given.memory_limit != 0) result.memory_limit = given.memory_limit;
  if (given.parallel_for != nullptr) result.parallel_for = from_c(given.parallel_for, given.pool);
  if (given.timeout != 0) result.timeout.emplace(given.timeout);
  if (given.backend_count != 0) result.backends.clear();
  for (const char* id : array(given.backends, given.backend_count, "backends")) {
    result.backends.emplace_back(text(id, "backends[i]"));
  }
  result.backend_paths = folders(given.backend_paths, given.backend_path_count);
  for (const TenonInputStrides& input : array(given.input_strides, given.input_strides_count, "input_strides")) {
    const std::span strides = array(input.strides, input.rank, "input_strides[i].strides");
    result.input_strides[std::string(text(input.name, "input_strides[i].name"))].assign(strides.begin(), strides.end());
  }
  for (const TenonOption& option : array(given.options, given.option_count, "options")) {
    const std::string key(text(option.key, "options[i].key"));
    if ((option.text == nullptr) == (option.object == nullptr)) {
      refuse("options", "must give \"" + key + "\" either a text or an object");
    }
    const bool is_new = option.text != nullptr ? result.options.emplace(key, option.text).second
                                               : result.options.emplace(key, NativeObject{option.object}).second;
    if (!is_new) refuse("options", "has \"" + key + "\" twice");
  }
  return result;
}

const Model& unwrap(const TenonModel* model) { return required(model, "model").model; }

void describe(std::span<const TensorSpec> specs, size_t index, TenonTensorInfo* info) {
  if (index >= specs.size()) {
    refuse("index", "must be below " + std::to_string(specs.size()) + ", but is " + std::to_string(index));
  }
  write(info, "info", to_c(specs[index].name, specs[index].info));
}

}  // namespace

const char* tenon_version() {
  return version().data();  // NOLINT(bugprone-suspicious-stringview-data-usage): it views a whole literal
}

TenonStatus tenon_load_file(const char* path, const TenonLoadOptions* options, TenonModel** model) {
  return create(model, "model",
                [&] { return new TenonModel{load(std::filesystem::path(text(path, "path")), from_c(options))}; });
}

TenonStatus tenon_load_bytes(const void* content, size_t byte_count, const TenonLoadOptions* options,
                             TenonModel** model) {
  return create(model, "model", [&] {
    return new TenonModel{load(array(static_cast<const std::byte*>(content), byte_count, "content"), from_c(options))};
  });
}

void tenon_model_destroy(TenonModel* model) { delete model; }

TenonStatus tenon_compile(const char* source, const char* output, const TenonLoadOptions* options,
                          const TenonShape* input_shapes, size_t input_shape_count) {
  return guard([&] {
    std::vector<Shape> shapes;
    for (const TenonShape& shape : array(input_shapes, input_shape_count, "input_shapes")) {
      const std::span sizes = array(shape.sizes, shape.rank, "input_shapes[i].sizes");
      shapes.emplace_back(sizes.begin(), sizes.end());
    }
    compile(text(source, "source"), text(output, "output"), from_c(options), shapes);
  });
}

TenonStatus tenon_model_input_count(const TenonModel* model, size_t* count) {
  return guard([&] { required(count, "count") = unwrap(model).inputs().size(); });
}

TenonStatus tenon_model_output_count(const TenonModel* model, size_t* count) {
  return guard([&] { required(count, "count") = unwrap(model).outputs().size(); });
}

TenonStatus tenon_model_input(const TenonModel* model, size_t index, TenonTensorInfo* info) {
  return guard([&] { describe(unwrap(model).inputs(), index, info); });
}

TenonStatus tenon_model_output(const TenonModel* model, size_t index, TenonTensorInfo* info) {
  return guard([&] { describe(unwrap(model).outputs(), index, info); });
}

TenonStatus tenon_model_arena_bytes(const TenonModel* model, size_t* bytes) {
  return guard([&] { required(bytes, "bytes") = whole_arena_bytes(unwrap(model).describe()); });
}

TenonStatus tenon_model_backend_context(const TenonModel* model, const char* backend, void** context) {
  return guard([&] { required(context, "context") = unwrap(model).factory(text(backend, "backend"))->context(); });
}

TenonStatus tenon_list_backends(const char* const* backend_paths, size_t backend_path_count,
                                void (*visit)(void*, const TenonBackendStatus*), void* context) {
  return guard([&] {
    required(visit, "visit");
    for (const BackendStatus& found : list_backends(folders(backend_paths, backend_path_count))) {
      const TenonBackendStatus status{sizeof(status), found.id.c_str(), found.detail.c_str(), found.available};
      visit(context, &status);
    }
  });
}

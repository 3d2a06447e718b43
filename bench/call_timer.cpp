// The C++ and C loops of call_overhead.py, which loads this library so that all interfaces take turns in one process.
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tenon/core/c_status.hpp"
#include "tenon/tenon.h"
#include "tenon/tenon.hpp"

namespace {

void check(TenonStatus status) {
  if (status.code != TENON_OK) throw std::runtime_error(status.message);
}

/// One model on one thread through both interfaces, with inputs of zeros whose free dimensions are 1.
class Sessions {
 public:
  explicit Sessions(const char* path) : model_(tenon::load(path, {.threads = 1})), session_(model_.session()) {
    for (const tenon::TensorSpec& spec : model_.inputs()) {
      tenon::TensorInfo info = spec.info;
      for (int64_t& size : info.shape) size = size == tenon::free_dim ? 1 : size;
      inputs_.emplace_back(info);
      type_names_.emplace_back(to_string(info.type));
    }
    outputs_ = model_.run({inputs_.begin(), inputs_.end()});

    TenonLoadOptions options{};
    options.size = sizeof options;
    options.threads = 1;
    TenonModel* model = nullptr;
    check(tenon_load_file(path, &options, &model));
    const TenonStatus status = tenon_session_create(model, nullptr, &c_session_);
    tenon_model_destroy(model);
    check(status);
  }
  Sessions(const Sessions&) = delete;
  Sessions& operator=(const Sessions&) = delete;
  ~Sessions() { tenon_session_destroy(c_session_); }

  void call_cpp(bool binds) {
    for (size_t index = 0; binds && index < inputs_.size(); ++index) session_.bind_input(index, inputs_[index]);
    for (size_t index = 0; binds && index < outputs_.size(); ++index)
      session_.bind_output(index, outputs_[index].bytes());
    session_.run();
  }

  void call_c(bool binds) {
    for (size_t index = 0; binds && index < inputs_.size(); ++index) {
      const tenon::TensorView input = inputs_[index];
      const TenonTensorView view{
          sizeof view, type_names_[index].c_str(), input.shape.size(), input.shape.data(), input.data, nullptr};
      check(tenon_session_bind_input(c_session_, index, &view));
    }
    for (size_t index = 0; binds && index < outputs_.size(); ++index) {
      const std::span<std::byte> bytes = outputs_[index].bytes();
      check(tenon_session_bind_output(c_session_, index, bytes.data(), bytes.size()));
    }
    check(tenon_session_run(c_session_));
  }

 private:
  tenon::Model model_;
  tenon::Session session_;
  TenonSession* c_session_ = nullptr;
  std::vector<tenon::Tensor> inputs_;
  std::vector<std::string> type_names_;
  std::vector<tenon::Tensor> outputs_;
};

std::unique_ptr<Sessions> current;

}  // namespace

// Each returns null, or the message of an error.
extern "C" {

/// Takes the last model's place, and binds its tensors.
[[gnu::visibility("default")]] const char* load_model(const char* path) {
  const auto load = [&] {
    current = std::make_unique<Sessions>(path);
    current->call_cpp(true);
    current->call_c(true);
  };
  return tenon::guard(load).message;
}

[[gnu::visibility("default")]] const char* call_model(bool is_c, bool binds, int count) {
  const auto call = [&] {
    for (int done = 0; done < count; ++done) is_c ? current->call_c(binds) : current->call_cpp(binds);
  };
  return tenon::guard(call).message;
}
}

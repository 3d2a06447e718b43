// exhaust MODEL [STEP]
//
// Loads the model, makes a session and runs it, with memory running out at each request in turn, or at every STEPth.
// The call that meets the lack must say out_of_memory, and succeed when it is made again. The outputs must be right,
// and nothing may be left over. It prints how many allocations, mappings and threads it refused.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <semaphore>
#include <string>

#include "core/page_heap.hpp"
#include "scarcity.hpp"
#include "tenon/runtime/model.hpp"
#include "tenon/tenon.h"

namespace tenon::testing {
namespace {

constexpr size_t memory_limit = size_t{1} << 30;
constexpr int threads = 3;
constexpr int64_t free_size = 16;

int64_t granted = 0;  // in the trial at hand

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "after %lld requests: %s\n", static_cast<long long>(granted), otherwise);
  std::_Exit(1);
}

/// All that a trial needs, made while there is memory.
struct Task {
  explicit Task(const char* file) : path(file) {
    const Model model = load(path, options);
    for (const TensorSpec& spec : model.inputs()) {
      TensorInfo info = spec.info;
      std::ranges::replace(info.shape, free_dim, free_size);
      // Integers may be counts or indices, so they are 0 or 1.
      const std::span<std::byte> bytes = inputs.emplace_back(info).bytes();
      const size_t size = size_of(info.type);
      for (size_t index = 0; index < bytes.size(); index += 3 * size) {
        info.type == DataType::float32 ? bytes[index + 3] = std::byte{0x3F} : bytes[index] = std::byte{1};
      }
    }
    views.assign(inputs.begin(), inputs.end());
    expected = model.run(views);
  }

  void check_output(size_t index, const void* data) const {
    const std::span<const std::byte> bytes = expected[index].bytes();
    require(std::equal(bytes.begin(), bytes.end(), static_cast<const std::byte*>(data)), "an output is wrong");
  }

  std::filesystem::path path;
  LoadOptions options{.threads = threads, .memory_limit = memory_limit};
  std::vector<Tensor> inputs;
  std::vector<TensorView> views;
  std::vector<Tensor> expected;
};

template <class Call>
auto insist(const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    end_shortage();
    require(error.code() == ErrorCode::out_of_memory, error.what());
  } catch (const std::exception& error) {
    require(false, error.what());
  }
  return call();
}

template <class Call>
void insist_in_c(const Call& call) {
  TenonStatus status = call();
  if (status.code == TENON_OUT_OF_MEMORY) {
    end_shortage();
    status = call();
  }
  require(status.code == TENON_OK, status.message);
}

void use_from_cpp(const Task& task) {
  const Model model = insist([&] { return load(task.path, task.options); });
  Session session = insist([&] { return model.session(); });
  for (size_t index = 0; index < task.views.size(); ++index)
    insist([&] { session.bind_input(index, task.views[index]); });
  insist([&] { session.run(); });
  const std::vector<Tensor> again = insist([&] { return model.run(task.views); });
  for (size_t index = 0; index < task.expected.size(); ++index) {
    task.check_output(index, session.output(index).data);
    task.check_output(index, again[index].bytes().data());
  }
}

TenonStatus run_and_wait(TenonSession* session) {
  struct Outcome {
    std::binary_semaphore is_known{0};
    int32_t code = TENON_OK;
  };
  static Outcome outcome;
  const auto done = [](void* /*context*/, TenonStatus status) {
    outcome.code = status.code;
    outcome.is_known.release();
  };
  if (const TenonStatus status = tenon_session_run_async(session, nullptr, done, nullptr); status.code != TENON_OK) {
    return status;
  }
  outcome.is_known.acquire();
  return {outcome.code, "the asynchronous run failed"};
}

void use_from_c(const Task& task) {
  TenonLoadOptions options{};
  options.size = sizeof(options);
  options.threads = threads;
  options.memory_limit = memory_limit;
  TenonModel* model = nullptr;
  TenonSession* session = nullptr;
  insist_in_c([&] { return tenon_load_file(task.path.c_str(), &options, &model); });
  insist_in_c([&] { return tenon_session_create(model, nullptr, &session); });
  for (size_t index = 0; index < task.views.size(); ++index) {
    const TensorView& input = task.views[index];
    const char* const type = to_string(input.type).data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
    const TenonTensorView view{sizeof(view), type, input.shape.size(), input.shape.data(), input.data, nullptr};
    insist_in_c([&] { return tenon_session_bind_input(session, index, &view); });
  }
  insist_in_c([&] { return run_and_wait(session); });
  for (size_t index = 0; index < task.expected.size(); ++index) {
    TenonTensorView view{};
    view.size = sizeof(view);
    insist_in_c([&] { return tenon_session_output(session, index, &view); });
    task.check_output(index, view.data);
  }
  tenon_session_destroy(session);
  tenon_model_destroy(model);
}

Holdings settled_holdings() {
  if (const std::shared_ptr<MemoryBudget> budget = take_refused_budget()) {
    try {
      budget->take(memory_limit);
    } catch (const Error&) {
      require(false, "some of the budget was never given back");
    }
  }
  tenon_session_cancel(nullptr);  // This error takes the place of the last, which C's message keeps alive.
  return holdings();
}

void sweep(const Task& task, void (*use)(const Task&), bool lasting, int64_t step) {
  use(task);
  const Holdings before = settled_holdings();
  for (granted = 0;; granted += step) {
    const int64_t earlier = refusals().total();
    run_short_after(granted, lasting);
    use(task);
    end_shortage();
    require(settled_holdings() == before, "blocks, mappings or descriptors are left over");
    if (refusals().total() == earlier) return;
  }
}

// With the regions that the heap already has full, each trial has to map another.
void fill_heap() {
  const int64_t mapped_bytes = holdings().mapped_bytes;
  for (size_t size = size_t{32} << 20; size >= 1024;) {
    std::byte* const block = PageHeap::shared().take(size);
    if (holdings().mapped_bytes == mapped_bytes) continue;
    PageHeap::shared().give_back(block, size);
    size /= 2;
  }
}

}  // namespace
}  // namespace tenon::testing

int main(int argc, char** argv) try {
  using namespace tenon::testing;
  require(argc > 1, "give a model");
  const int64_t step = argc > 2 ? std::stoll(argv[2]) : 1;
  const Task task(argv[1]);
  fill_heap();
  sweep(task, use_from_cpp, false, step);
  sweep(task, use_from_cpp, true, step);
  sweep(task, use_from_c, true, step);
  const Refusals refused = refusals();
  std::printf("%lld %lld %lld\n", static_cast<long long>(refused.allocations), static_cast<long long>(refused.mappings),
              static_cast<long long>(refused.threads));
} catch (const std::exception& error) {
  tenon::testing::require(false, error.what());
}

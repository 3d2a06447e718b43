#include "tenon/conformance/suite.hpp"

#include "conformance/child_process.hpp"
#include "conformance/exam.hpp"
#include "core/fail.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon::conformance {
namespace {

/// The kinds of message from a child.
enum Kind : char { device = 'v', running = 'r', passed = 'p', declined = 'd', first_declined = '1', fault = 'f' };

Transcript with_backend(const LoadOptions& options, const std::function<void(Backend&, const Send&)>& work) {
  return run_in_child([&](const Send& send) {
    try {
      work(*start_backends(options).front().backend, send);
    } catch (const std::exception& error) {
      send(fault, error.what());
    }
  });
}

std::string device_of(const LoadOptions& options) {
  const Transcript transcript =
      with_backend(options, [](Backend& backend, const Send& send) { send(device, backend.device()); });
  if (transcript.death) {
    fail(ErrorCode::backend, "the backend \"{}\" {} on starting or stopping", options.backends.front(),
         *transcript.death);
  }
  const auto& [kind, text] = transcript.messages.back();
  if (kind == fault) throw Error(ErrorCode::backend, text);
  return text;
}

Tally sit(const Exam& exam, const LoadOptions& options) {
  const Transcript transcript = with_backend(options, [&](Backend& backend, const Send& send) {
    const Tally tally = exam.run(backend, [&](const std::string& description) { send(running, description); });
    send(running, "after the last case:\n");
    send(passed, std::to_string(tally.passed));
    send(declined, std::to_string(tally.declined));
    send(first_declined, tally.first_declined);
    for (const std::string& text : tally.faults) send(fault, text);
  });
  Tally tally;
  std::string last_case;
  for (const auto& [kind, text] : transcript.messages) {
    if (kind == running) last_case = text;
    if (kind == passed) tally.passed = std::stoll(text);
    if (kind == declined) tally.declined = std::stoll(text);
    if (kind == first_declined) tally.first_declined = text;
    if (kind == fault) tally.faults.push_back(text);
  }
  if (transcript.death) {
    tally.faults.push_back(
        fmt::format("{}the process {}; tensors border on guard pages, so look for an access past one", last_case,
                    *transcript.death));
  }
  return tally;
}

}  // namespace

size_t Report::fault_count() const {
  size_t count = 0;
  for (const Group& group : groups) count += group.tally.faults.size();
  return count;
}

Report check_backend(const LoadOptions& options, const Effort& effort) {
  Report report{.id = {}, .device = device_of(options), .groups = {}};
  report.id = options.backends.front();
  for (const std::vector<Exam>& exams : {handle_exams(), operator_exams(effort)}) {
    for (const Exam& exam : exams) report.groups.push_back({exam.name, sit(exam, options)});
  }
  return report;
}

}  // namespace tenon::conformance

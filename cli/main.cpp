#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "arguments.hpp"
#include "commands.hpp"
#include "messages.hpp"
#include "print.hpp"

namespace tenon::cli {
namespace {

ExitStatus status_of(const auto& /*report*/) { return ExitStatus::done; }

ExitStatus status_of(const conformance::Report& report) {
  return report.fault_count() == 0 ? ExitStatus::done : ExitStatus::failed;
}

ExitStatus status_of(const CompareReport& report) { return report.agrees() ? ExitStatus::done : ExitStatus::failed; }

ExitStatus status_of(const RunReport& report) {
  const auto has_run = [](const RunResult& result) { return result.error.empty(); };
  return std::ranges::all_of(report.results, has_run) ? ExitStatus::done : ExitStatus::failed;
}

ExitStatus run_program(int count, const char* const* arguments) {
  const std::variant<Invocation, ExitStatus> parsed = parse_arguments(count, arguments);
  if (const auto* status = std::get_if<ExitStatus>(&parsed)) return *status;
  const auto& invocation = std::get<Invocation>(parsed);
  const auto execute_and_print = [&](const auto& command) {
    const auto report = execute(command);
    invocation.json ? print_json(report) : print_text(report);
    return status_of(report);
  };
  const ExitStatus status = std::visit(execute_and_print, invocation.command);
  if (std::fflush(stdout) != 0) fail("cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace tenon::cli

int main(int count, char** arguments) {
  using namespace tenon::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // so that a file past the size limit is an error, and its draft is removed
  try {
    return static_cast<int>(run_program(count, arguments));
  } catch (const std::bad_alloc&) {
    std::fputs("tenon: out of memory\n", stderr);
  } catch (const std::exception& error) {
    tell(error.what());
  }
  return static_cast<int>(ExitStatus::failed);
}

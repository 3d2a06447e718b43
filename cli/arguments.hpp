#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "commands/difference.hpp"
#include "inputs/sound_input.hpp"
#include "pictures/picture_input.hpp"
#include "tenon/conformance/suite.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::cli {

enum class ExitStatus { done, failed, wrong_usage };

struct NamedShape {
  std::optional<std::string> name;  ///< may be left out for a model's only input
  Shape shape;
};

/// A model, and what to run it on.
struct Job {
  std::string model;
  LoadOptions load;
  std::vector<std::string> inputs;  ///< each is FILE or NAME=FILE
  std::vector<NamedShape> shapes;
  bool quantizes = false;
  PictureOptions picture;
  SoundOptions sound;
};

struct RunCommand {
  Job job;
  std::optional<std::string> labels;
  std::optional<int> top;
  std::optional<std::string> output;
  bool dequantizes = false;
  bool saves_inner = false;
};

struct BenchCommand {
  Job job;
  double seconds = 1;
  std::optional<int> runs;
  bool profile = false;
  std::optional<std::string> trace;
};

struct InspectCommand {
  Job job;
  std::optional<std::string> html;
  std::optional<std::string> dot;
};

struct CompareCommand {
  Job job;
  std::vector<std::string> against = {"ref"};
  bool against_files = false;  ///< rather than backends
  Tolerance tolerance;
};

struct CompileCommand {
  Job job;  ///< without inputs
  std::string output;
};

struct PlanCommand {
  std::string file;
  std::string output;
  std::optional<size_t> capacity;
  double seconds = 10;
};

struct BackendsCommand {
  LoadOptions load = {.backends = {}};  ///< lists all, unless this names some
};

/// `tenon backends --check`
struct CheckCommand {
  LoadOptions load;
  conformance::Effort effort;
};

struct Invocation {
  std::variant<RunCommand, BenchCommand, InspectCommand, CompareCommand, CompileCommand, PlanCommand, BackendsCommand,
               CheckCommand>
      command;
  bool json = false;
};

/// Gives a status in place of an invocation once it has printed help, the version or a usage error.
std::variant<Invocation, ExitStatus> parse_arguments(int count, const char* const* arguments);

}  // namespace tenon::cli

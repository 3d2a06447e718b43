#include "arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "inputs/input_file.hpp"
#include "messages.hpp"
#include "tenon/core/spelling.hpp"
#include "tenon/core/version.hpp"

namespace tenon::cli {
namespace {

constexpr int most_threads = 1024;
constexpr int most_repeats = 100'000'000;

void require(bool condition, const char* option, const char* problem) {
  if (!condition) throw CLI::ValidationError(option, problem);
}

/// Decimal only, where CLI11 would wrap a negative number round and read a leading zero as octal.
int64_t parse_count(std::string_view text, const char* option, const char* problem) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size() && count >= 0, option, problem);
  return count;
}

/// An option whose one argument is a list with commas.
template <class T>
CLI::Option* add_list(CLI::App& app, const char* name, std::vector<T>& values, const char* form, const char* help) {
  return app.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->option_text(form);
}

void add_backend_options(CLI::App& app, Options& options) {
  const auto set_options = [&options](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const size_t equals = pair.find('=');
      require(equals != std::string::npos, "--option", "give a key and a value, such as opencl.precision=fp16");
      require(options.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second, "--option",
              "give each key once");
    }
  };
  app.add_option_function<std::vector<std::string>>("--option", set_options, "Set one of a backend's own options")
      ->allow_extra_args(false)
      ->option_text("ID.KEY=VALUE");
}

void add_common_options(CLI::App& app, LoadOptions& load, bool& json) {
  add_list(app, "--backends", load.backends, "A,B", "The backends to use, in order of preference (default: cpu)");
  const auto set_paths = [&load](const std::vector<std::string>& folders) {
    for (const std::string& folder : folders) load.backend_paths.push_back(std::filesystem::absolute(folder));
  };
  app.add_option_function<std::vector<std::string>>("--backend-path", set_paths, "Look here first for plug-ins")
      ->check(CLI::ExistingDirectory)
      ->allow_extra_args(false)
      ->option_text("FOLDER");
  app.add_option("--threads", load.threads, "Threads to use (default: 0, every core that the process may use)")
      ->check(CLI::Range(0, most_threads))
      ->option_text("N");
  add_backend_options(app, load.options);
  app.add_flag("--json", json, "Print JSON");
}

void add_model_options(CLI::App& app, LoadOptions& load) {
  const auto set_limit = [&load](const std::string& text) {
    load.memory_limit = parse_count(text, "--memory-limit", "give a whole number of bytes, such as 1073741824");
  };
  app.add_option_function<std::string>("--memory-limit", set_limit,
                                       "Fail rather than take more (default: all there is)")
      ->option_text("BYTES");
  app.add_option("--signature", load.signature, "Which of a .tflite file's signatures to load")->option_text("NAME");
}

void add_picture_options(CLI::App& app, PictureOptions& picture) {
  const std::string group = "Pictures";
  add_list(app, "--pixel-range", picture.range, "LOW,HIGH", "The values for black and white, such as 0,1 or -1,1")
      ->group(group);
  add_list(app, "--mean", picture.mean, "M|R,G,B", "Then subtract this")->group(group);
  add_list(app, "--std", picture.deviation, "S|R,G,B", "Then divide by this")->group(group);
  const auto set_layout = [&picture](const std::string& name) {
    picture.layout = name == "nchw" ? Layout::channels_first : Layout::channels_last;
  };
  app.add_option_function<std::string>("--layout", set_layout, "The order of the axes, if the shape leaves it open")
      ->check(CLI::IsMember({"nhwc", "nchw"}))
      ->option_text("nhwc|nchw")
      ->group(group);
  app.add_flag("--bgr", picture.bgr, "The model takes blue first")->group(group);
}

NamedShape parse_shape(const std::string& text) {
  const size_t equals = text.rfind('=');
  NamedShape named;
  if (equals != std::string::npos) named.name = text.substr(0, equals);
  std::istringstream sizes(named.name ? text.substr(equals + 1) : text);
  for (std::string size; std::getline(sizes, size, ',');) {
    named.shape.push_back(parse_count(size, "--shape", "give whole numbers with commas, such as image=1,3,224,224"));
  }
  return named;
}

void add_shape_option(CLI::App& app, std::vector<NamedShape>& shapes) {
  const auto add_shapes = [&shapes](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) shapes.push_back(parse_shape(text));
  };
  app.add_option_function<std::vector<std::string>>("--shape", add_shapes, "An input's shape, if it is free")
      ->allow_extra_args(false)
      ->option_text("[NAME=]D,D");
}

void add_sound_options(CLI::App& app, SoundOptions& sound) {
  const std::string group = "Sound";
  app.add_option("--sample-rate", sound.rate, "The rate that the model takes, unless its metadata says")
      ->check(CLI::Range(1, most_repeats))
      ->option_text("HZ")
      ->group(group);
  app.add_flag("--fit-length", sound.fits_length, "Cut a sound to the input's length, or pad it with silence")
      ->group(group);
}

CLI::App& add_job(CLI::App& app, const char* name, const char* help, Job& job, bool& json) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", job.model, "A .tflite, .onnx or .tenon file")->required();
  command.add_option("INPUT", job.inputs, "PNG, JPEG, BMP, WAV, .npy, .npz, .pb or text, in order or as NAME=FILE");
  add_common_options(command, job.load, json);
  add_model_options(command, job.load);
  add_shape_option(command, job.shapes);
  command.add_flag("--quantize", job.quantizes, "Arrays and text hold real numbers, for a quantized input");
  add_picture_options(command, job.picture);
  add_sound_options(command, job.sound);
  return command;
}

void add_check_options(CLI::App& app, std::optional<std::string>& id, conformance::Effort& effort) {
  CLI::Option* check = app.add_option("--check", id, "Run the conformance suite on this backend")
                           ->excludes("--backends")
                           ->option_text("ID");
  app.add_option("--seconds", effort.seconds, "After this long in a group, try only new operators (default: 0.5)")
      ->check(CLI::PositiveNumber)
      ->needs(check)
      ->option_text("S");
  app.add_option("--seed", effort.seed, "Run only each group's case of this seed")->needs(check)->option_text("N");
}

CheckCommand check_command(const std::string& id, LoadOptions load, const conformance::Effort& effort) {
  load.backends = {id};
  return {std::move(load), effort};
}

void check(const PictureOptions& picture) {
  const auto all_finite = [](const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  };
  const auto per_channel = [&](const std::vector<float>& values) {
    return all_finite(values) && (values.size() <= 1 || values.size() == 3);
  };
  const auto& [range, mean, deviation, layout, bgr] = picture;
  require(range.empty() || (range.size() == 2 && all_finite(range) && range[0] != range[1]), "--pixel-range",
          "give two different numbers, such as 0,1 or -1,1");
  require(per_channel(mean), "--mean", "give one number, or three");
  require(per_channel(deviation) && std::ranges::all_of(deviation, [](float value) { return value > 0; }), "--std",
          "give one positive number, or three");
  const auto fractions = [](const std::vector<float>& values) {
    return std::ranges::any_of(values, [](float value) { return value > 0 && value < 1; });
  };
  require(!range.empty() || !(fractions(mean) || fractions(deviation)), "--mean and --std",
          "these apply to pixels of 0 to 255; for values below 1, add --pixel-range 0,1");
}

void check(const RunCommand& run) {
  check(run.job.picture);
  require(!run.output || run.output->ends_with(".npz"), "--output", "the file's name must end in .npz");
}

void check_seconds(double seconds) {
  require(seconds > 0 && std::isfinite(seconds), "--seconds", "give a positive number");
}

void check(const BenchCommand& bench) {
  check(bench.job.picture);
  check_seconds(bench.seconds);
}

bool names_file(const std::string& argument) { return argument.find_first_of("./=") != std::string::npos; }

void check(CompareCommand& compare) {
  check(compare.job.picture);
  compare.against_files = std::ranges::any_of(compare.against, names_file);
  require(std::ranges::all_of(compare.against, names_file) == compare.against_files, "--against",
          "give backends or files, not both; a file's name has a dot or a slash");
  const double fraction = compare.tolerance.fraction.value_or(0);
  require(fraction >= 0 && std::isfinite(fraction), "--tolerance", "give a fraction, such as 0.001");
}

/// A file that a command writes must be none that it reads.
void check_output(const char* option, const std::optional<std::string>& output, const Job& job) {
  const auto is_output = [&](const std::string& argument) {
    std::error_code ignored;
    return output && std::filesystem::equivalent(*output, FileArgument(argument).path, ignored);
  };
  require(!is_output(job.model) && std::ranges::none_of(job.inputs, is_output), option,
          "that is the model or an input; name a file to write");
}

CLI::App& add_run(CLI::App& app, RunCommand& run, bool& json) {
  CLI::App& command = add_job(app, "run", "Run a model on files or a folder, and show its outputs", run.job, json);
  command.add_option("--labels", run.labels, "The classes' names, one on each line (default: the model's own)")
      ->option_text("FILE");
  command.add_option("--top", run.top, "How many classes to show; 0 shows the outputs (default: 5, with labels)")
      ->check(CLI::Range(0, most_repeats))
      ->option_text("N");
  CLI::Option* output =
      command.add_option("--output", run.output, "Save the outputs for numpy.load")->option_text("FILE.npz");
  command.add_flag("--inner-tensors", run.saves_inner, "Save each step's results too, for tenon compare")
      ->needs(output);
  command.add_flag("--dequantize", run.dequantizes, "Give quantized outputs as float32 in --output and --json");
  return command;
}

CLI::App& add_bench(CLI::App& app, BenchCommand& bench, bool& json) {
  CLI::App& command = add_job(app, "bench", "Time a model, on random inputs unless given files", bench.job, json);
  CLI::Option* seconds =
      command.add_option("--seconds", bench.seconds, "How long to time warm runs (default: 1)")->option_text("S");
  command.add_option("--runs", bench.runs, "Time this many warm runs instead")
      ->check(CLI::Range(1, most_repeats))
      ->excludes(seconds)
      ->option_text("N");
  command.add_flag("--profile", bench.profile, "Then time each step, over as many runs");
  command.add_option("--trace", bench.trace, "Write a timeline for ui.perfetto.dev")->option_text("FILE.json");
  return command;
}

CLI::App& add_inspect(CLI::App& app, InspectCommand& inspect, bool& json) {
  CLI::App& command =
      add_job(app, "inspect", "Show a model's inputs, outputs, placement and memory", inspect.job, json);
  command.add_option("--html", inspect.html, "Run the model, and write a page of its graph, arena and times")
      ->option_text("FILE.html");
  command.add_option("--dot", inspect.dot, "Write the graph for Graphviz")->option_text("FILE.dot");
  return command;
}

CLI::App& add_compare(CLI::App& app, CompareCommand& compare, bool& json) {
  CLI::App& command =
      add_job(app, "compare", "Check a model's outputs, and find the first tensor that departs", compare.job, json);
  add_list(command, "--against", compare.against, "A,B|FILE,FILE", "Other backends, or saved outputs (default: ref)");
  command
      .add_option("--tolerance", compare.tolerance.fraction,
                  "For floats, as a fraction of a tensor's largest magnitude (default: 0.001)")
      ->option_text("F");
  command.add_option("--steps", compare.tolerance.steps, "By how much integers may differ (default: 0)")
      ->check(CLI::Range(0, most_repeats))
      ->option_text("N");
  return command;
}

CLI::App& add_compile(CLI::App& app, CompileCommand& compile, bool& json) {
  CLI::App& command = *app.add_subcommand("compile", "Write a file that loads at once, and that processes share");
  command.add_option("MODEL", compile.job.model, "A .tflite, .onnx or .tenon file")->required();
  command.add_option("--output", compile.output, "The file to write")->required()->option_text("FILE.tenon");
  add_common_options(command, compile.job.load, json);
  add_model_options(command, compile.job.load);
  add_shape_option(command, compile.job.shapes);
  return command;
}

CLI::App& add_plan(CLI::App& app, PlanCommand& plan, bool& json) {
  CLI::App& command = *app.add_subcommand("plan", "Pack buffers of known lifetimes into one arena");
  command.add_option("FILE", plan.file, "A CSV file with the columns lower, upper and size")->required();
  command.add_option("--output", plan.output, "Where to write its columns, and offset")
      ->required()
      ->option_text("FILE.csv");
  const auto set_capacity = [&plan](const std::string& text) {
    plan.capacity = parse_count(text, "--capacity", "give a whole number of bytes, such as 1048576");
  };
  command.add_option_function<std::string>("--capacity", set_capacity, "Stop at the first plan that fits this")
      ->option_text("BYTES");
  command.add_option("--seconds", plan.seconds, "How long to search at most (default: 10)")->option_text("S");
  command.add_flag("--json", json, "Print JSON");
  return command;
}

/// A mistyped command or option. It comes before any other fault, which it may well have caused.
std::optional<std::string> unknown_word(const CLI::App& top) {
  const CLI::App& app = top.remaining().empty() && !top.get_subcommands().empty() ? *top.get_subcommands()[0] : top;
  const std::vector<std::string> left = app.remaining();
  if (left.empty() || left[0] == "--") return std::nullopt;
  const std::string word = left[0].substr(0, left[0].find('='));
  const bool is_option = word.starts_with('-');
  if (!is_option && &app != &top) return std::nullopt;
  std::vector<std::string> known;
  if (is_option) {
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  }
  return fmt::format("there is no {} \"{}\"{}", is_option ? "option" : "command", word, did_you_mean(word, known));
}

}  // namespace

std::variant<Invocation, ExitStatus> parse_arguments(int count, const char* const* arguments) {
  CLI::App app("Runs .tflite and .onnx models.", "tenon");
  app.set_version_flag("--version", "tenon " + std::string(version()));
  app.require_subcommand(0, 1);
  bool json = false;

  RunCommand run;
  const CLI::App& run_app = add_run(app, run, json);
  BenchCommand bench;
  const CLI::App& bench_app = add_bench(app, bench, json);
  InspectCommand inspect;
  const CLI::App& inspect_app = add_inspect(app, inspect, json);
  CompareCommand compare;
  const CLI::App& compare_app = add_compare(app, compare, json);
  CompileCommand compile;
  const CLI::App& compile_app = add_compile(app, compile, json);
  PlanCommand plan;
  const CLI::App& plan_app = add_plan(app, plan, json);

  BackendsCommand backends;
  std::optional<std::string> checked;
  conformance::Effort effort{.seconds = 0.5};
  CLI::App& backends_app = *app.add_subcommand("backends", "List the backends, and the device of each");
  add_common_options(backends_app, backends.load, json);
  add_check_options(backends_app, checked, effort);
  backends_app.get_option("--backends")->description("List only these (default: all)");
  backends_app.get_option("--option")->needs("--check");

  try {
    app.parse(count, arguments);
    check(run);
    check(bench);
    check(inspect.job.picture);
    check(compare);
    check_output("--output", run.output, run.job);
    check_output("--trace", bench.trace, bench.job);
    check_output("--html", inspect.html, inspect.job);
    check_output("--dot", inspect.dot, inspect.job);
    check_seconds(plan.seconds);
    if (run_app.parsed()) return Invocation{run, json};
    if (bench_app.parsed()) return Invocation{bench, json};
    if (inspect_app.parsed()) return Invocation{inspect, json};
    if (compare_app.parsed()) return Invocation{compare, json};
    if (compile_app.parsed()) return Invocation{compile, json};
    if (plan_app.parsed()) return Invocation{plan, json};
    if (checked) return Invocation{check_command(*checked, backends.load, effort), json};
    if (backends_app.parsed()) return Invocation{backends, json};
    std::string names;
    for (const CLI::App* command : app.get_subcommands({})) names += (names.empty() ? "" : ", ") + command->get_name();
    throw CLI::RequiredError(fmt::format("A command ({})", names));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    tell(fmt::format("{} (see tenon {}--help)", unknown_word(app).value_or(error.what()), command));
    return ExitStatus::wrong_usage;
  }
}

}  // namespace tenon::cli

#include "settings.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <sstream>
#include <string>

#include "tenon/runtime/threads.hpp"

namespace tenon::litert {
namespace {

[[noreturn]] void refuse_value(std::string_view key, std::string_view value, const char* wanted) {
  throw Error(ErrorCode::invalid_argument,
              "the option " + std::string(key) + " must be " + wanted + ", not \"" + std::string(value) + "\"");
}

std::vector<std::string> parse_list(std::string_view value) {
  std::istringstream text{std::string(value)};
  std::vector<std::string> items;
  for (std::string item; std::getline(text, item, ',');) items.push_back(item);
  return items;
}

int parse_count(std::string_view key, std::string_view value) {
  int count = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), count);
  if (error != std::errc() || end != value.data() + value.size()) refuse_value(key, value, "a whole number");
  return count;
}

bool parse_flag(std::string_view key, std::string_view value) {
  const auto is = [&](const char* word) { return strcasecmp(std::string(value).c_str(), word) == 0; };
  if (!is("true") && !is("1") && !is("false") && !is("0")) refuse_value(key, value, "true or false");
  return is("true") || is("1");
}

}  // namespace

Settings::Settings(const std::map<std::string_view, std::string_view>& given) {
  bool allows_halves = false;
  for (const auto& [key, value] : given) {
    if (key == "backends") {
      options_.backends = parse_list(value);
    } else if (key == "number-of-threads") {
      threads_ = options_.threads = parse_count(key, value);
    } else if (key == "reduce-fp32-to-fp16") {
      allows_halves = parse_flag(key, value);
    } else {
      throw Error(ErrorCode::invalid_argument, "there is no option \"" + std::string(key) +
                                                   "\"; choose from backends, number-of-threads, reduce-fp32-to-fp16");
    }
  }
  for (const auto& [id, backend] : start_backends(options_)) {
    runs_everything_ = runs_everything_ || id == "cpu" || id == "ref";
    if (allows_halves && std::ranges::count(backend->option_keys(), "precision") > 0) {
      options_.options[id + ".precision"] = "fp16";
    }
  }
}

std::vector<NamedBackend> Settings::start_selective_backends() const {
  return runs_everything_ ? std::vector<NamedBackend>() : start_backends(options_);
}

LoadOptions Settings::load_options(int interpreter_threads) {
  LoadOptions options = options_;
  options.threads = threads_.value_or(interpreter_threads < 0 ? 0 : std::max(interpreter_threads, 1));
  const std::scoped_lock lock(mutex_);
  ParallelFor& pool = pools_[options.threads];
  if (!pool) pool = make_thread_pool(options.threads);
  options.parallel_for = pool;
  return options;
}

}  // namespace tenon::litert

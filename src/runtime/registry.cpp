#include <algorithm>
#include <set>

#include "backend/loaded_backend.hpp"
#include "backend/plugin_library.hpp"
#include "core/fail.hpp"
#include "core/usable_resources.hpp"
#include "cpu/cpu.hpp"
#include "ref/ref.hpp"
#include "runtime/loading.hpp"
#include "runtime/plugin_files.hpp"
#include "tenon/core/spelling.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon {
namespace {

constexpr int most_threads = 1024;

struct BuiltIn {
  std::string_view id;
  std::unique_ptr<Backend> (*make)(const BackendOptions&);
};

constexpr BuiltIn built_ins[] = {{"cpu", cpu::make_backend}, {"ref", ref::make_backend}};

struct ArmNnName {
  std::string_view name;
  std::string_view id;
};

constexpr ArmNnName arm_nn_names[] = {{"CpuRef", "ref"}, {"CpuAcc", "cpu"}, {"GpuAcc", "opencl"}};

PluginFile find_plugin(std::string_view id, std::span<const std::filesystem::path> backend_paths) {
  const std::vector<std::filesystem::path> folders = plugin_folders(backend_paths);
  const std::vector<PluginFile> files = plugin_files(folders);
  if (const auto found = std::ranges::find(files, id, &PluginFile::id); found != files.end()) return *found;

  std::set<std::string_view> ids;
  for (const BuiltIn& built_in : built_ins) ids.insert(built_in.id);
  for (const PluginFile& file : files) ids.insert(file.id);
  std::string known;
  for (const std::string_view other : ids) known += fmt::format("{}{}", known.empty() ? "" : ", ", other);
  std::vector<std::string> names(ids.begin(), ids.end());
  for (const ArmNnName& other : arm_nn_names) {
    if (ids.contains(other.id)) names.emplace_back(other.name);
  }
  fail(ErrorCode::invalid_argument,
       "there is no backend \"{0}\"; choose from {1}, or give the absolute path of the folder with {0}.so in "
       "TENON_BACKEND_PATH{2}",
       id, known, did_you_mean(id, names));
}

std::unique_ptr<Backend> start(const PluginFile& file, const BackendOptions& options) {
  return abi::start_plugin(abi::open_plugin(file.path), file.id, options);
}

/// The key's part after "ID.", if it starts so.
std::optional<std::string_view> key_for(std::string_view id, std::string_view key) {
  if (!key.starts_with(id) || !key.substr(id.size()).starts_with('.')) return std::nullopt;
  return key.substr(id.size() + 1);
}

/// With ids in place of Arm NN's names.
Options with_ids(const Options& options) {
  Options renamed;
  for (const auto& [key, value] : options) {
    const std::string_view name = std::string_view(key).substr(0, key.find('.'));
    const auto [entry, is_new] = renamed.emplace(std::string(backend_id(name)) + key.substr(name.size()), value);
    if (!is_new) fail(ErrorCode::invalid_argument, "the option \"{}\" is given under two names", entry->first);
  }
  return renamed;
}

void check_option(const std::string& key, const Options::mapped_type& value, std::span<const std::string> backends) {
  if (std::ranges::none_of(backends, [&](const std::string& id) { return key_for(id, key).has_value(); })) {
    fail(ErrorCode::invalid_argument,
         "the option \"{}\" is for no backend in the list; a key is a listed backend's id, a dot, and a name{}", key,
         did_you_mean(key.substr(0, key.find('.')), backends));
  }
  const auto* text = std::get_if<std::string>(&value);
  if (text ? text->find('\0') != std::string::npos : std::get<NativeObject>(value).pointer == nullptr) {
    fail(ErrorCode::invalid_argument, "the option \"{}\" {}", key, text ? "has a null character" : "is a null pointer");
  }
}

BackendOptions options_for(std::string_view id, int threads, const Options& all) {
  BackendOptions options{threads};
  for (const auto& [key, value] : all) {
    if (const std::optional<std::string_view> own = key_for(id, key)) options.own.emplace(*own, value);
  }
  return options;
}

void refuse_unread_options(const NamedBackend& named, const Options& given) {
  if (given.empty()) return;
  const std::vector<std::string> keys = named.backend->option_keys();
  for (const auto& [key, value] : given) {
    if (std::ranges::count(keys, key) != 0) continue;
    std::string known;
    for (const std::string& other : keys) known += fmt::format("{}{}", known.empty() ? "" : ", ", other);
    fail(ErrorCode::invalid_argument, "there is no option \"{0}.{1}\"; {0} has {2}{3}", named.id, key,
         known.empty() ? "none" : known, did_you_mean(key, keys));
  }
}

/// Only an id that is not built in makes it look at any folder, and only that id's file is opened.
std::unique_ptr<Backend> start(const std::string& id, const BackendOptions& options,
                               std::span<const std::filesystem::path> backend_paths) {
  const auto* built_in = std::ranges::find(built_ins, id, &BuiltIn::id);
  const auto file = built_in == std::end(built_ins) ? std::optional(find_plugin(id, backend_paths)) : std::nullopt;
  try {
    return file ? start(*file, options) : built_in->make(options);
  } catch (const Error& error) {
    fail_in(fmt::format("the backend \"{}\" cannot start", id), error);
  }
}

}  // namespace

std::string_view backend_id(std::string_view name) {
  const auto* found = std::ranges::find(arm_nn_names, name, &ArmNnName::name);
  return found == std::end(arm_nn_names) ? name : found->id;
}

std::vector<NamedBackend> start_backends(const LoadOptions& options) { return start_backends(options, nullptr); }

std::vector<NamedBackend> start_backends(const LoadOptions& options, const std::shared_ptr<PackedStore>& store) {
  if (options.backends.empty())
    fail(ErrorCode::invalid_argument, "the list of backends is empty; name one, such as cpu");
  if (options.threads < 0 || options.threads > most_threads) {
    fail(ErrorCode::invalid_argument, "threads must be 1 to {}, or 0 for all cores, not {}", most_threads,
         options.threads);
  }
  std::vector<std::string> ids;
  ids.reserve(options.backends.size());
  for (const std::string& name : options.backends) ids.emplace_back(backend_id(name));
  const Options own_options = with_ids(options.options);
  for (const auto& [key, value] : own_options) check_option(key, value, ids);
  const int threads = options.threads == 0 ? usable_cores() : options.threads;
  std::vector<NamedBackend> backends;
  backends.reserve(options.backends.size());
  for (const std::string& id : ids) {
    BackendOptions given = options_for(id, threads, own_options);
    given.parallel_for = options.parallel_for;
    given.packed = store;
    backends.push_back({id, start(id, given, options.backend_paths)});
    refuse_unread_options(backends.back(), given.own);
  }
  return backends;
}

std::vector<BackendStatus> list_backends(std::span<const std::filesystem::path> backend_paths) {
  const BackendOptions options{usable_cores()};
  std::vector<BackendStatus> statuses;
  const auto add = [&](std::string_view id, const std::filesystem::path& file, const auto& make) {
    try {
      if (const auto first = std::ranges::find(statuses, id, &BackendStatus::id); first != statuses.end()) {
        fail(ErrorCode::backend, "{} is hidden by {}", file.string(),
             first->file.empty() ? "the built-in backend" : first->file.string());
      }
      statuses.push_back({std::string(id), true, make()->device(), file});
    } catch (const Error& error) {
      statuses.push_back({std::string(id), false, error.what(), file});
    }
  };
  for (const BuiltIn& built_in : built_ins) add(built_in.id, {}, [&] { return built_in.make(options); });
  for (const PluginFile& file : plugin_files(plugin_folders(backend_paths))) {
    add(file.id, file.path, [&] { return start(file, options); });
  }
  return statuses;
}

}  // namespace tenon

#include "runtime/plugin_files.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <sstream>

#include "core/fail.hpp"

namespace tenon {
namespace {

namespace fs = std::filesystem;

/// The loader's own record of it, which unlike the library's name does not depend on the working directory.
fs::path library_folder() {
  Dl_info symbol;
  link_map* library = nullptr;
  dladdr1(reinterpret_cast<void*>(&library_folder), &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP);
  // The loader keeps neither name nor folder for a program into which Tenon is linked.
  if (library != nullptr && *library->l_name == '\0') return fs::read_symlink("/proc/self/exe").parent_path();
  std::array<char, PATH_MAX> folder{};
  if (library == nullptr || dlinfo(library, RTLD_DI_ORIGIN, folder.data()) != 0) {
    fail(ErrorCode::io, "cannot tell which folder Tenon's library is in");
  }
  return folder.data();
}

}  // namespace

std::vector<fs::path> plugin_folders(std::span<const fs::path> named) {
  std::vector<fs::path> folders;
  const auto add = [&](const fs::path& folder) {
    const auto is_same = [&](const fs::path& other) {
      std::error_code missing;
      return fs::equivalent(folder, other, missing);
    };
    if (std::ranges::none_of(folders, is_same)) folders.push_back(folder);
  };
  for (const fs::path& folder : named) {
    if (std::error_code error; !folder.is_absolute() || !fs::is_directory(folder, error)) {
      fail(ErrorCode::invalid_argument, "the backend path \"{}\" is not the absolute path of a folder",
           folder.string());
    }
    add(folder);
  }
  // An empty or relative entry would load code from wherever the program happens to be started.
  const char* variable = secure_getenv("TENON_BACKEND_PATH");
  std::istringstream entries(variable ? variable : "");
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (entry.starts_with('/')) add(entry);
  }
  add(library_folder() / "tenon-backends");
  return folders;
}

std::vector<PluginFile> plugin_files(std::span<const fs::path> folders) {
  std::vector<PluginFile> files;
  for (const fs::path& folder : folders) {
    const auto first = std::ssize(files);
    std::error_code unreadable;  // as on PATH, such a folder holds nothing
    for (fs::directory_iterator entry(folder, unreadable); entry != fs::directory_iterator();
         entry.increment(unreadable)) {
      if (entry->path().extension() == ".so") files.push_back({entry->path().stem(), entry->path()});
    }
    std::ranges::sort(files.begin() + first, files.end(), {}, &PluginFile::id);
  }
  return files;
}

}  // namespace tenon

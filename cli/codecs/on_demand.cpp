#include <dlfcn.h>

#include <filesystem>

#include "codecs/codecs.hpp"
#include "messages.hpp"
#include "tenon/core/version.hpp"

namespace tenon::cli {
namespace {

/// The modules are in a folder beside Tenon's library, and export a pointer to each of their functions.
template <class Function>
Function* from_module(const char* module_name, const char* symbol) {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&version), &library) == 0) fail("cannot tell where Tenon's library is");
  const std::filesystem::path file =
      std::filesystem::path(library.dli_fname).replace_filename("tenon-codecs") / module_name;
  void* module = dlopen(file.c_str(), RTLD_LAZY);
  void* pointer = module == nullptr ? nullptr : dlsym(module, symbol);
  if (pointer == nullptr) fail("a part of the command is missing ({}); install Tenon again", dlerror());
  return *static_cast<Function**>(pointer);
}

}  // namespace

std::vector<ZipEntry> parse_zip(std::string_view archive) {
  static const auto function = from_module<decltype(parse_zip)>("zip.so", "tenon_parse_zip");
  return function(archive);
}

std::string to_zip(std::span<const ZipEntry> entries) {
  static const auto function = from_module<decltype(to_zip)>("zip.so", "tenon_to_zip");
  return function(entries);
}

Sound decode_wav(std::string_view content) {
  static const auto function = from_module<decltype(decode_wav)>("wav.so", "tenon_decode_wav");
  return function(content);
}

Picture decode_png(std::string_view content) {
  static const auto function = from_module<decltype(decode_png)>("png.so", "tenon_decode_png");
  return function(content);
}

Picture decode_jpeg(std::string_view content) {
  static const auto function = from_module<decltype(decode_jpeg)>("jpeg.so", "tenon_decode_jpeg");
  return function(content);
}

Picture decode_bmp(std::string_view content) {
  static const auto function = from_module<decltype(decode_bmp)>("bmp.so", "tenon_decode_bmp");
  return function(content);
}

}  // namespace tenon::cli

#include <zip.h>

#include <array>
#include <memory>
#include <new>
#include <tuple>

#include "codecs/codecs.hpp"
#include "messages.hpp"

namespace tenon::cli {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

[[noreturn]] void fail_unreadable(std::string_view reason) {
  fail("the zip archive is cut off, damaged or of a rare kind ({})", reason);
}

Source source_of(std::string_view content) {
  Source source(zip_source_buffer_create(content.data(), content.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> end(&error, zip_error_fini);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  if (!archive) fail_unreadable(zip_error_strerror(&error));
  zip_source_keep(source.get());  // The archive has taken the caller's reference.
  return archive;
}

/// Trusts no size that the archive claims. Reading to the end checks the checksum.
std::string read_entry(zip_t* archive, zip_uint64_t index, size_t& room) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file) fail_unreadable(zip_strerror(archive));
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const zip_int64_t count = zip_fread(file.get(), block.data(), block.size())) {
    if (count < 0) fail_unreadable(zip_file_strerror(file.get()));
    if (std::cmp_greater(count, room)) fail_unreadable("it unpacks to over a thousand times its size");
    room -= count;
    content.append(block.data(), count);
  }
  return content;
}

}  // namespace

std::vector<ZipEntry> parse_zip(std::string_view archive) {
  constexpr size_t best_ratio = 1032;  // that deflate can reach
  size_t room = best_ratio * archive.size();
  const Source source = source_of(archive);
  const Archive opened = open_archive(source, ZIP_RDONLY);
  std::vector<ZipEntry> entries;
  for (zip_int64_t index = 0; index < zip_get_num_entries(opened.get(), 0); ++index) {
    const char* name = zip_get_name(opened.get(), index, 0);
    if (name == nullptr) fail_unreadable(zip_strerror(opened.get()));
    entries.push_back({name, read_entry(opened.get(), index, room)});
  }
  return entries;
}

std::string to_zip(std::span<const ZipEntry> entries) {
  const Source target = source_of({});
  Archive archive = open_archive(target, ZIP_TRUNCATE);
  const auto require = [&](bool is_done) {
    if (!is_done) fail("cannot make the archive: {}", zip_strerror(archive.get()));
  };
  for (const auto& [name, content] : entries) {
    Source source = source_of(content);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
    require(index >= 0);
    std::ignore = source.release();
    require(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  require(zip_close(archive.get()) == 0);  // which frees it only if it succeeds
  std::ignore = archive.release();

  zip_stat_t status;
  if (zip_source_stat(target.get(), &status) != 0 || zip_source_open(target.get()) != 0) throw std::bad_alloc();
  std::string bytes(status.size, '\0');
  if (zip_source_read(target.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) throw std::bad_alloc();
  return bytes;
}

extern "C" {
[[gnu::visibility("default")]] decltype(parse_zip)* tenon_parse_zip = parse_zip;
[[gnu::visibility("default")]] decltype(to_zip)* tenon_to_zip = to_zip;
}

}  // namespace tenon::cli

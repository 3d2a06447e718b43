#include <sndfile.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

#include "codecs/codecs.hpp"
#include "messages.hpp"

namespace tenon::cli {
namespace {

struct MemoryFile {
  std::string_view content;
  sf_count_t position = 0;

  static sf_count_t size(void* self) { return std::ssize(static_cast<MemoryFile*>(self)->content); }
  static sf_count_t where(void* self) { return static_cast<MemoryFile*>(self)->position; }
  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? where(self) : size(self);
    return static_cast<MemoryFile*>(self)->position = origin + std::clamp(offset, -origin, size(self) - origin);
  }
  static sf_count_t read(void* target, sf_count_t count, void* self) {
    auto& file = *static_cast<MemoryFile*>(self);
    const auto copied = static_cast<sf_count_t>(file.content.copy(static_cast<char*>(target), count, file.position));
    file.position += copied;
    return copied;
  }
};

/// libsndfile takes what there is without a word. A writer that streams cannot know the size, and claims a huge one.
void require_whole(std::string_view content) {
  constexpr uint32_t streamed = 0x7FFF0000;
  uint32_t claimed = 0;
  if (content.size() >= 8) std::memcpy(&claimed, &content[4], sizeof(claimed));
  // Some writers count the header's 8 bytes too.
  if (claimed < streamed && claimed > content.size()) {
    fail("the WAV file is cut off: it lacks {} bytes", claimed + 8 - content.size());
  }
}

}  // namespace

Sound decode_wav(std::string_view content) {
  require_whole(content);
  MemoryFile memory{content};
  SF_VIRTUAL_IO access{MemoryFile::size, MemoryFile::seek, MemoryFile::read, nullptr, MemoryFile::where};
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(sf_open_virtual(&access, SFM_READ, &info, &memory),
                                                           sf_close);
  const auto fail_unreadable = [&] {
    fail("the WAV file is damaged or of a rare kind ({}); save it again as PCM", sf_strerror(file.get()));
  };
  if (!file) fail_unreadable();

  // In blocks, so that a length which a damaged header claims takes no memory.
  Sound sound{info.samplerate, info.channels, {}};
  std::vector<float> block(size_t{1024} * info.channels);
  while (const sf_count_t count = sf_read_float(file.get(), block.data(), std::ssize(block))) {
    sound.samples.insert(sound.samples.end(), block.begin(), block.begin() + count);
  }
  if (sf_error(file.get()) != 0 || sound.samples.size() % sound.channels != 0) fail_unreadable();
  if (sound.samples.empty()) fail("the WAV file has no samples");
  return sound;
}

extern "C" {
[[gnu::visibility("default")]] decltype(decode_wav)* tenon_decode_wav = decode_wav;
}

}  // namespace tenon::cli

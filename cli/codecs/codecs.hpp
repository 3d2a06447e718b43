// The formats that need a library. Each is a module of its own, which on_demand.cpp opens at the first call.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pictures/picture.hpp"

namespace tenon::cli {

struct ZipEntry {
  std::string name;
  std::string content;
};

/// The files of an archive, which may follow other content.
std::vector<ZipEntry> parse_zip(std::string_view archive);

/// Without compression. There must be at least one entry.
std::string to_zip(std::span<const ZipEntry> entries);

struct Sound {
  int rate;  ///< in Hz
  int channels;
  std::vector<float> samples;  ///< [frames, channels], with full scale at -1 and 1
};

Sound decode_wav(std::string_view content);

/// As `decode_picture` does. Each throws if it sees any damage.
Picture decode_png(std::string_view content);
Picture decode_jpeg(std::string_view content);
Picture decode_bmp(std::string_view content);

}  // namespace tenon::cli

#include "formats/compiled/container.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <set>

#include "core/checksum.hpp"
#include "core/thread_pool.hpp"
#include "core/usable_resources.hpp"
#include "formats/compiled/codec.hpp"
#include "tenon/core/write_atomically.hpp"

namespace tenon::compiled {
namespace {

constexpr uint64_t format_version = 1;
constexpr std::string_view model_section = "model";
constexpr std::string_view data_prefix = "data:";
constexpr std::string_view cache_section = "cache";

// Less is read before a thread has started, and a few threads use up the memory's bandwidth.
constexpr size_t bytes_worth_a_thread = size_t{4} << 20;
constexpr size_t most_verifiers = 8;

}  // namespace

bool is_compiled(std::span<const std::byte> content) {
  return std::string_view(reinterpret_cast<const char*>(content.data()), content.size()).starts_with(magic);
}

bool is_worth_sharing(const OpenFile& file) {
  return file.size() > MappedFile::largest_copied && file.starts_with(magic);
}

bool lies_within(std::span<const std::byte> part, std::span<const std::byte> whole) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(whole.data());
  return offset <= whole.size() && part.size() <= whole.size() - offset;
}

size_t Source::byte_count() const {
  std::set<std::pair<const std::byte*, size_t>> files{{model.data(), model.size()}};
  size_t count = model.size();
  for (const auto& [name, file] : external_data)
    count += files.emplace(file.data(), file.size()).second ? file.size() : 0;
  return count;
}

Container::Container(std::span<const std::byte> content, int threads) : content_(content), threads_(threads) {
  Decoder header(content.subspan(magic.size()));
  if (const auto version = header.next<uint64_t>(); version != format_version) {
    fail(ErrorCode::unsupported,
         "this compiled file is of format version {}, and this release reads only {}; update it", version,
         format_version);
  }
  std::set<std::string_view> names;
  const auto sections = Decoder(verified(header.next<Block>())).next<std::vector<Section>>();
  for (const auto& [name, block] : sections) {
    if (!names.insert(name).second) fail_as_damaged("two sections have one name");
    const std::span held = bytes(block, ContainerWriter::alignment);
    if (name == cache_section) cache_ = block;
    if (name == model_section) model_ = block;
    if (name.starts_with(data_prefix)) source_.external_data.emplace(name.substr(data_prefix.size()), held);
    if (name == model_section || name.starts_with(data_prefix)) source_blocks_.push_back(block);
  }
  source_.model = bytes(model_);
  if (source_.model.empty()) fail_as_damaged("it holds no model");
  if (source_.byte_count() > content.size()) fail_as_damaged("its sections overlap");
}

std::span<const std::byte> Container::bytes(const Block& block, size_t alignment) const {
  if (block.offset > content_.size() || block.size > content_.size() - block.offset)
    fail_as_damaged("it ends too early");
  if (block.offset % alignment != 0) fail_as_damaged("a block is out of line");
  return content_.subspan(block.offset, block.size);
}

void Container::verify(std::vector<Block> blocks) const {
  // With the largest first, the threads end together.
  std::ranges::sort(blocks, std::greater(), [](const Block& block) { return std::pair(block.size, block); });
  blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());
  size_t total = 0;
  for (const Block& block : blocks) {
    total += bytes(block).size();
    if (total > content_.size()) fail_as_damaged("its blocks overlap");
  }
  auto threads = static_cast<int>(std::clamp<size_t>(total / bytes_worth_a_thread, 1, most_verifiers));
  if (threads > 1) threads = std::min(threads, threads_ == 0 ? usable_cores() : threads_);

  std::atomic<size_t> next = 0;
  std::atomic<bool> is_damaged = false;
  ThreadPool(threads).run(threads, [&](int /*task*/) {
    for (size_t index = next++; index < blocks.size(); index = next++) {
      const Block& block = blocks[index];
      if (checksum(content_.subspan(block.offset, block.size)) != block.checksum) is_damaged = true;
    }
  });
  if (is_damaged && !is_for_fuzzers) fail_as_damaged("a checksum does not match");
}

std::span<const std::byte> Container::verified(const Block& block) const {
  verify({block});
  return bytes(block);
}

ContainerWriter::ContainerWriter(const Source& source) : pieces_(1) {
  add_source_file(std::string(model_section), source.model);
  for (const auto& [name, file] : source.external_data) add_source_file(std::string(data_prefix) + name, file);
  referable_bytes_ = size_;
}

void ContainerWriter::add_source_file(std::string name, std::span<const std::byte> bytes) {
  const auto known = source_files_.find(bytes.data());
  const Block block = known != source_files_.end() && known->second.size == bytes.size() ? known->second : add(bytes);
  source_files_[bytes.data()] = block;
  sections_.push_back({std::move(name), block});
}

Block ContainerWriter::add(std::span<const std::byte> bytes) {
  static constexpr std::array<std::byte, alignment> zeros{};
  const uint64_t sum = checksum(bytes);
  const std::span padding = std::span(zeros).first(-size_ % alignment);
  const auto [place, is_new] = offsets_.try_emplace({sum, bytes.size()}, size_ + padding.size());
  if (is_new) {
    pieces_.insert(pieces_.end(), {padding, bytes});
    size_ += padding.size() + bytes.size();
  }
  return {place->second, bytes.size(), sum};
}

Block ContainerWriter::add_or_refer(std::span<const std::byte> bytes) {
  const auto file = source_files_.lower_bound(bytes.data());
  // Tensors of the source may overlap, and a reader verifies no more bytes at once than the file has.
  if (file == source_files_.end() || !lies_within(bytes, {file->first, file->second.size}) ||
      bytes.size() > referable_bytes_) {
    return add(bytes);
  }
  referable_bytes_ -= bytes.size();
  return {file->second.offset + (bytes.data() - file->first), bytes.size(), checksum(bytes)};
}

size_t ContainerWriter::write(const std::filesystem::path& path, std::span<const std::byte> cache) && {
  sections_.push_back({std::string(cache_section), add(cache)});
  Encoder table;
  table(sections_);
  const std::span start = std::as_bytes(std::span(magic));
  Encoder header{{start.begin(), start.end()}};
  header(format_version, add(table.bytes));
  header.bytes.resize(alignment);
  pieces_.front() = header.bytes;
  write_atomically(path, pieces_);
  return size_;
}

}  // namespace tenon::compiled

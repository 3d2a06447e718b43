#include "runtime/compiled/cache.hpp"

#include <algorithm>

#include "core/build_id.hpp"
#include "core/checksum.hpp"
#include "formats/compiled/codec.hpp"
#include "runtime/compiled/graph_codec.hpp"

namespace tenon::compiled {

std::vector<std::byte> encode_cache(const Cache& cache) {
  Encoder out;
  out(build_id(), cache);
  return std::move(out.bytes);
}

Cache decode_cache(std::span<const std::byte> bytes) {
  // Not even the form of another build's mark is assumed.
  Encoder mark;
  mark(build_id());
  const bool is_own = !build_id().empty() && std::ranges::mismatch(mark.bytes, bytes).in1 == mark.bytes.end();
  if (!is_own && !is_for_fuzzers) return {};
  Decoder in(bytes);
  in.next<std::string>();
  return in.next<Cache>();
}

std::optional<uint64_t> partition_key(const Graph& partition, const MemoryGroup& memory, const Options& options) {
  if (!can_encode(partition)) return std::nullopt;
  auto [graph, constants] = encode_graph(partition);
  Encoder out{std::move(graph)};
  for (const Constant& constant : constants) out(checksum(constant.bytes()));
  for (const Port& input : partition.inputs) out(input.strides);
  out(memory.factory()->id());
  for (const auto& [key, value] : options) {
    if (const auto* text = std::get_if<std::string>(&value)) out(key, *text);
  }
  return checksum(out.bytes);
}

}  // namespace tenon::compiled

#include "runtime/compiled/reader.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "core/checksum.hpp"
#include "formats/compiled/codec.hpp"
#include "formats/read_model.hpp"
#include "passes/steps.hpp"
#include "runtime/compiled/graph_codec.hpp"
#include "runtime/folding_limit.hpp"

namespace tenon::compiled {

Reader::Reader(Storage storage, const LoadOptions& options, std::shared_ptr<PackedStore> store)
    : storage_(std::move(storage)),
      container_(storage_.content, options.parallel_for ? 1 : options.threads),
      store_(std::move(store)),
      signature_(options.signature),
      options_(options.options),
      is_cpu_alone_(options.backends.size() == 1 && !store_->instruction_set.empty()) {
  MemoryBudget::current()->add_stored_bytes(container_.source().byte_count());
  Cache cache = decode_cache(container_.cache());
  // A custom operator may take the place of one that the graph was translated with.
  if (cache.graph && cache.signature == signature_ && options.custom_operators.empty())
    read_head(*cache.graph, cache.constants);
  if (cache.instruction_set == store_->instruction_set) offer_weights(std::move(cache.weights));
  for (const Cache::Program& program : cache.programs) programs_[program.backend][program.partition] = program;
}

void Reader::offer_weights(std::vector<Cache::Weights> weights) {
  std::vector<Block> blocks;
  for (auto& [constant, format, block] : weights) {
    const std::span bytes = container_.bytes(block, ContainerWriter::alignment);
    store_->add({constant, std::move(format)}, {{storage_.owner, bytes.data()}, bytes.size()});
    blocks.push_back(block);
  }
  container_.verify(std::move(blocks));
}

void Reader::read_head(const Block& graph, std::span<const Block> blocks) {
  std::vector<Constant> constants;
  for (const Block& block : blocks) {
    const std::span bytes = container_.bytes(block);
    constants.push_back(Constant::borrow(bytes));
    constants_.emplace(block.checksum, bytes);
    store_->declare_checksum(bytes, block.checksum);
    unverified_.push_back(block);
  }
  head_ = decode_graph(container_.verified(graph), constants, {limited_evaluator(container_.source().byte_count())});
}

bool Reader::has_head_for(const std::vector<Shape>& input_shapes) const {
  return head_ && passes::input_shapes_of(*head_) == input_shapes;
}

void Reader::verify_head() {
  std::unordered_map<const std::byte*, int> readers;
  const std::vector<int> uses = count_uses(*head_);
  for (ValueId value = 0; value < uses.size(); ++value) readers[head_->constant(value).bytes().data()] += uses[value];

  std::vector<Block> spared;
  std::vector<Block> used;
  for (const Block& block : unverified_) {
    const std::span bytes = container_.bytes(block);
    (is_cpu_alone_ && readers[bytes.data()] == 1 && store_->has_spared(bytes) ? spared : used).push_back(block);
  }
  container_.verify(std::move(used));
  unverified_ = std::move(spared);
}

Graph Reader::read_source(const CustomOperators& customs) const {
  container_.verify_source();
  formats::Surroundings surroundings({}, &customs, container_.source().external_data);
  Graph source = read_model(container_.source().model, surroundings, signature_);
  const auto are_alike = [](std::span<const Port> ours, std::span<const Port> theirs) {
    return std::ranges::equal(ours, theirs, [](const Port& a, const Port& b) { return a.spec.info == b.spec.info; });
  };
  if (head_ && !(source.variables.empty() && are_alike(source.inputs, head_->inputs) &&
                 are_alike(source.outputs, head_->outputs)))
    fail_as_damaged("its graph is not its model's");
  return source;
}

Constant Reader::lasting(const Constant& constant) const {
  const std::span bytes = constant.bytes();
  if (lies_within(bytes, storage_.content)) return constant;
  if (bytes.empty() || constants_.empty()) return constant.owned();
  // What the passes compute from weights is mostly the same for all shapes, and so is among the head's constants.
  const auto twin = constants_.find(checksum(bytes));
  const bool has_twin = twin != constants_.end() && twin->second.size() == bytes.size() &&
                        reinterpret_cast<uintptr_t>(twin->second.data()) % alignof(int64_t) == 0 &&
                        std::memcmp(twin->second.data(), bytes.data(), bytes.size()) == 0;
  return has_twin ? Constant::borrow(twin->second) : constant.owned();
}

void Reader::share_constants(Graph& graph) const {
  for (Value& value : graph.values) {
    Constant& constant = value.constant;
    if (constant.is_borrowed() && lies_within(constant.bytes(), storage_.content))
      constant = Constant::from_host(constant.id(), constant.bytes(), storage_.owner);
  }
}

std::unique_ptr<Program> Reader::restore(const NamedBackend& owner, const Graph& partition, MemoryGroup& memory) const {
  const auto own = programs_.find(owner.id);
  if (own == programs_.end()) return nullptr;
  const std::optional<uint64_t> key = partition_key(partition, memory, options_);
  if (!key || !own->second.contains(*key)) return nullptr;
  const Cache::Program& saved = own->second.at(*key);
  const std::span bytes = container_.verified(saved.block);
  return owner.backend->restore(partition, memory, {saved.format, saved.instruction_set, {bytes.begin(), bytes.end()}});
}

}  // namespace tenon::compiled

#include "runtime/partition.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace tenon {
namespace {

constexpr int nobody = -1;

// For each node, its partition: its backend's latest, unless the node needs something that is made after that.
std::vector<int> group_nodes(const Graph& graph, std::span<const size_t> owners, size_t backend_count) {
  std::vector<int> groups;
  std::vector<int> made_in(graph.values.size(), nobody);
  std::vector<int> latest(backend_count, nobody);
  int count = 0;
  for (const Node& node : graph.nodes) {
    int& group = latest[owners[groups.size()]];
    if (group == nobody || std::ranges::any_of(node.inputs, [&](ValueId input) { return made_in[input] > group; })) {
      group = count++;
    }
    for (const ValueId output : node.outputs) made_in[output] = group;
    groups.push_back(group);
  }
  return groups;
}

// The first partition that has a value, and its id there. Most values are in no other.
struct Home {
  int group = nobody;
  ValueId local = 0;
};

// What a partition's lists need room for, so that a large one is not moved again and again as it grows.
struct GroupSize {
  size_t nodes = 0;
  size_t operands = 0;
};

std::vector<GroupSize> sizes_of(const Graph& graph, std::span<const int> groups) {
  std::vector<GroupSize> sizes(groups.empty() ? 0 : std::ranges::max(groups) + 1);
  for (size_t index = 0; index < groups.size(); ++index) {
    ++sizes[groups[index]].nodes;
    sizes[groups[index]].operands += graph.nodes[index].inputs.size() + graph.nodes[index].outputs.size();
  }
  return sizes;
}

// Moves nodes of the whole graph into one partition.
class Extractor {
 public:
  Extractor(const Graph& whole, std::span<Home> homes, int group, size_t backend, GroupSize size)
      : whole_(whole), homes_(homes), group_(group), partition_{backend, {}, {}, {}, {}} {
    partition_.graph.nodes.reserve(size.nodes);
    partition_.graph.values.reserve(std::min(size.operands, whole.values.size()));
  }

  void add(Node&& node) {
    for (ValueId& input : node.inputs) {
      if (homes_[input].group != group_ && !visitors_.contains(input) && !whole_.constant(input)) {
        partition_.graph.inputs.push_back(port(input));
        partition_.inputs.push_back(input);
      }
      input = local(input);
    }
    for (ValueId& output : node.outputs) output = local(output);
    partition_.graph.nodes.push_back(std::move(node));
  }

  void add_output(ValueId value) {
    partition_.graph.outputs.push_back(port(value));
    partition_.outputs.push_back(value);
  }

  Partition finish() { return std::move(partition_); }

 private:
  ValueId local(ValueId value) {
    std::vector<Value>& values = partition_.graph.values;
    const auto next = static_cast<ValueId>(values.size());
    Home& home = homes_[value];
    if (home.group == nobody) home = {group_, next};
    const ValueId id = home.group == group_ ? home.local : visitors_.emplace(value, next).first->second;
    if (id != next) return id;
    values.push_back(whole_.values[value]);
    partition_.values.push_back(value);
    return id;
  }

  Port port(ValueId value) { return {{"", whole_.info(value)}, local(value)}; }

  const Graph& whole_;
  std::span<Home> homes_;
  int group_;
  Partition partition_;
  std::unordered_map<ValueId, ValueId> visitors_;  // the values whose home is another partition
};

}  // namespace

std::vector<Partition> partition(Graph& graph, std::span<const size_t> owners, size_t backend_count) {
  const std::vector<int> groups = group_nodes(graph, owners, backend_count);
  const std::vector<GroupSize> sizes = sizes_of(graph, groups);

  std::vector<Home> homes(graph.values.size());
  std::vector<Extractor> extractors;
  std::vector<int> private_to(graph.values.size(), nobody);
  const auto publish = [&](ValueId value) {
    if (private_to[value] != nobody) extractors[std::exchange(private_to[value], nobody)].add_output(value);
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    if (groups[index] == std::ssize(extractors)) {
      extractors.emplace_back(graph, homes, groups[index], owners[index], sizes[groups[index]]);
    }
    for (const ValueId input : node.inputs) {
      if (private_to[input] != groups[index]) publish(input);
    }
    for (const ValueId output : node.outputs) private_to[output] = groups[index];
    extractors[groups[index]].add(std::move(node));
  }
  graph.nodes = std::vector<Node>();  // which frees the list, for the backends to use
  for (const Port& output : graph.outputs) publish(output.value);

  std::vector<Partition> partitions;
  partitions.reserve(extractors.size());
  for (Extractor& extractor : extractors) partitions.push_back(extractor.finish());
  return partitions;
}

}  // namespace tenon

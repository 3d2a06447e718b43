// A large picture with its channels first is transposed band by band, as a layer loads it.
#include "cpu/layer.hpp"

namespace tenon::cpu {

void absorb_transpose(Layer& layer, const Graph& graph, const Consumers& consumers) {
  const ValueId input = layer.input();
  const Node* before = consumers.maker(input);
  const auto* transpose = before ? before->as<op::Transpose>() : nullptr;
  if (transpose == nullptr || consumers.uses(input) != 1 || consumers.is_absorbed(*before)) return;
  if (!layer.node->as<op::Conv>() || layer.is_phase() || layer.spread_depth > 0) return;
  // Smaller pictures stay in cache anyway, and their layers may want to share channels among threads.
  const TensorInfo& picture = graph.info(input);
  const bool is_large = picture.byte_count() >= 256 << 10 && layer.rows.input * layer.columns.input >= 512;
  const std::vector<int> channels_last = picture.rank() == 3 ? std::vector{0, 2, 1} : std::vector{0, 2, 3, 1};
  if (picture.type == DataType::float32 && is_large && transpose->permutation == channels_last)
    layer.from_planes = before;
}

}  // namespace tenon::cpu

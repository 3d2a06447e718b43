#include "piece.hpp"

#include <unordered_map>

namespace tenon::litert {

Piece cut_piece(const tflite::ParsedSubgraph& whole, std::span<const size_t> nodes, std::span<const int32_t> outputs,
                std::span<const tflite::ParsedSubgraph> callees) {
  Piece piece{std::vector<tflite::ParsedSubgraph>(1), {}, {outputs.begin(), outputs.end()}};
  piece.subgraphs.insert(piece.subgraphs.end(), callees.begin(), callees.end());
  tflite::ParsedSubgraph& part = piece.subgraphs[0];

  std::unordered_map<int32_t, int32_t> places{{-1, -1}};
  const auto place_of = [&](int32_t index) {
    const auto [entry, is_new] = places.emplace(index, part.tensors.size());
    // LiteRT lets a caller resize even the axes that a signature fixes.
    if (is_new) part.tensors.emplace_back(whole.tensors[index]).signature.clear();
    return entry->second;
  };
  for (const size_t node : nodes) {
    tflite::ParsedOperator op = whole.operators[node];
    for (int32_t& index : op.inputs) {
      if (!places.contains(index) && whole.tensors[index].data.empty() && !whole.tensors[index].sparsity) {
        piece.inputs.push_back(index);
        if (whole.tensors[index].is_variable) piece.outputs.push_back(index);
      }
      index = place_of(index);
    }
    for (int32_t& index : op.outputs) index = place_of(index);
    part.operators.push_back(std::move(op));
  }
  for (const int32_t index : piece.inputs) part.inputs.push_back(place_of(index));
  for (const int32_t index : piece.outputs) part.outputs.push_back(place_of(index));
  return piece;
}

}  // namespace tenon::litert

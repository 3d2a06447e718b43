#pragma once

#include <span>
#include <vector>

#include "tenon/formats/tflite.hpp"

namespace tenon::litert {

/// Some of a subgraph's nodes, as a model of their own.
struct Piece {
  std::vector<tflite::ParsedSubgraph> subgraphs;  ///< the nodes, and then the subgraphs that they may call
  /// LiteRT's tensors for the inputs and the outputs. A cell's state is among both.
  std::vector<int32_t> inputs = {};
  std::vector<int32_t> outputs = {};

  tflite::ParsedTensor& input(size_t place) { return subgraphs[0].tensors[subgraphs[0].inputs[place]]; }
};

/// `nodes` are positions in `whole`, in rising order. The piece's inputs are what they read and do not make.
Piece cut_piece(const tflite::ParsedSubgraph& whole, std::span<const size_t> nodes, std::span<const int32_t> outputs,
                std::span<const tflite::ParsedSubgraph> callees = {});

}  // namespace tenon::litert

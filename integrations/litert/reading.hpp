// From LiteRT's tensors and nodes to what the importer takes. Names and constants stay in LiteRT's copy of the model.
#pragma once

#include <optional>
#include <vector>

#include "abi.hpp"
#include "tenon/formats/tflite.hpp"

namespace tenon::litert {

/// The schema's `TensorType` for a `TfLiteType`, or -1.
int schema_type(int32_t type);

/// Every tensor under its own index, and the nodes in the order in which they run. LiteRT does not tell a delegate the
/// subgraph's inputs and outputs.
tflite::ParsedSubgraph read_subgraph(abi::Context& context);

/// What a translation of all of `subgraph` may call, from index 1 on. Nothing if it has resource variables that LiteRT
/// must keep, since another subgraph can reach them too.
std::optional<std::vector<tflite::ParsedSubgraph>> read_initializers(abi::Context& context,
                                                                     const tflite::ParsedSubgraph& subgraph);

}  // namespace tenon::litert

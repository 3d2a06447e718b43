#include <fmt/core.h>

#include <array>

#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

std::string_view name_of(Mac mac) {
  switch (mac) {
    case Mac::dense_real: return "dense_real";
    case Mac::dense_pairs: return "dense_pairs";
    case Mac::dense_narrow_pairs: return "dense_narrow_pairs";
    case Mac::dense_rescaled_pairs: return "dense_rescaled_pairs";
    case Mac::dense_raw_pairs: return "dense_raw_pairs";
    case Mac::dense_bytes: return "dense_bytes";
    case Mac::twin_real: return "twin_real";
    case Mac::twin_bytes: return "twin_bytes";
    case Mac::dot_real: return "dot_real";
    case Mac::dot_pairs: return "dot_pairs";
    case Mac::sliding_real: return "sliding_real";
    case Mac::sliding_pairs: return "sliding_pairs";
    case Mac::channelwise_real: return "channelwise_real";
    case Mac::channelwise_pairs: return "channelwise_pairs";
  }
  return "unknown";
}

/// The numbers that go into the name, which are quicker to keep than the text is to make.
struct ChainName {
  struct Link {
    Mac mac;
    int64_t tile;
    int64_t kernel_rows;
    int64_t kernel_columns;
    int64_t outputs;
    int64_t band_rows;
  };

  std::array<Link, Chain::most_layers> links;
  size_t length;
  int tasks;
  bool splits_channels;
  size_t phases;

  std::string operator()() const {
    std::string text;
    for (const Link& link : std::span(links).first(length)) {
      text += fmt::format("{}{}{} {}x{}x{} band {}", text.empty() ? "" : " > ",
                          link.tile > 1 ? fmt::format("winograd{} ", link.tile) : "", name_of(link.mac),
                          link.kernel_rows, link.kernel_columns, link.outputs, link.band_rows);
    }
    text += tasks == 1 ? ", 1 task" : fmt::format(", {} tasks by {}", tasks, splits_channels ? "channels" : "rows");
    return phases == 1 ? text : fmt::format("{}, the first of {} phases", text, phases);
  }
};

}  // namespace

HostProgram::KernelName describe_chain(const Chain& chain, size_t phases) {
  ChainName name{{}, 0, chain.tasks, chain.splits_channels, phases};
  for (const BandedLayer& banded : chain.layers) {
    const Layer& layer = banded.layer;
    name.links[name.length++] = {
        layer.mac, layer.rows.tile, layer.rows.kernel, layer.columns.kernel, layer.output_channels, banded.band_rows};
  }
  return name;
}

}  // namespace tenon::cpu

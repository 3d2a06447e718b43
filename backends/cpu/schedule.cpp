#include "cpu/schedule.hpp"

#include <limits>
#include <utility>

#include "cpu/scratch_budget.hpp"
#include "cpu/winograd.hpp"

namespace tenon::cpu {
namespace {

// What a chain's time is multiplied by if it goes over the memory budget by this share of it. Going over is
// allowed so that a large layer with no byte to spare still gets its threads.
double over_budget_penalty(double share) { return 1.6 + 40 * share; }

constexpr int64_t small_arena_bytes = 256 << 10;  // a share of less is no measure of the harm

struct Choice {
  double cost = std::numeric_limits<double>::infinity();
  int tasks = 1;
  bool splits_channels = false;
  int band_size = 0;
};

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Aliases& aliases, const Machine& machine)
      : graph_(graph), machine_(machine), budget_(graph, aliases) {}

  // The points of even a few quantized tiles can outweigh a small model's tensors.
  void fit_tiles(Layer& layer) {
    while (layer.is_winograd() && layer.mac != Mac::dense_real) {
      link(graph_, std::array{&std::as_const(layer)}, machine_.kernels, trial_);
      apply({.band_size = band_sizes - 1});
      if (trial_.buffer_bytes() <= spare_bytes()) return;
      layer.rows.tile = layer.columns.tile = layer.rows.tile == 4 && pays_in_small_tiles(layer) ? 2 : 1;
    }
  }

  // Finds the cheapest way to cut a run of layers into chains.
  void cut(std::span<const Layer* const> run, std::vector<Chain>& chains) {
    struct Prefix {
      Choice last;  // with the cost of the whole prefix
      size_t last_start = 0;
    };
    std::vector<Prefix> best(run.size() + 1);
    best[0].last.cost = 0;
    for (size_t end = 1; end <= run.size(); ++end) {
      for (size_t start = end - std::min(end, Chain::most_layers); start < end; ++start) {
        link(graph_, run.subspan(start, end - start), machine_.kernels, trial_);
        Choice choice = best_choice();
        choice.cost += best[start].last.cost;
        if (choice.cost < best[end].last.cost) best[end] = {choice, start};
      }
    }
    for (size_t end = run.size(); end > 0; end = best[end].last_start) {
      link(graph_, run.subspan(best[end].last_start, end - best[end].last_start), machine_.kernels, trial_);
      apply(best[end].last);
      chains.push_back(trial_);
    }
  }

 private:
  void apply(const Choice& choice) {
    trial_.tasks = choice.tasks;
    trial_.splits_channels = choice.splits_channels;
    choose_rows(trial_, choice.band_size, machine_.kernels.lanes);
  }

  double cycles() const { return estimate_cycles(trial_, machine_.kernels.lanes); }

  int64_t spare_bytes() {
    const Layer& first = trial_.layers.front().layer;
    const Layer& last = trial_.layers.back().layer;
    operands_.assign({first.input()});
    for (const BandedLayer& banded : trial_.layers) {
      if (banded.layer.residual) operands_.push_back(banded.layer.residual->value);
    }
    const std::optional<ValueId> overwritable = trial_.overwritable();
    if (!overwritable || !budget_.is_spent(*overwritable, *last.last_node)) operands_.push_back(last.output());
    return budget_.spare_bytes(*last.last_node, operands_);
  }

  // Smaller bands are slower, so the search ends with the first that fits the budget.
  Choice with_best_bands(int tasks, bool splits_channels) {
    Choice best;
    int64_t spare = 0;
    for (Choice choice{0, tasks, splits_channels, 0}; choice.band_size < band_sizes; ++choice.band_size) {
      apply(choice);
      if (choice.band_size == 0) spare = spare_bytes();
      const auto excess = static_cast<double>(trial_.scratch_bytes() - spare);
      choice.cost =
          cycles() *
          (excess > 0
               ? over_budget_penalty(excess / static_cast<double>(std::max(budget_.unfused_peak(), small_arena_bytes)))
               : 1);
      if (choice.cost < best.cost) best = choice;
      if (excess <= 0 || trial_.scratch_bytes() == 0) break;
    }
    return best;
  }

  Choice best_choice() {
    Choice best = with_best_bands(1, false);
    if (machine_.pool.size() == 1) return best;
    apply({});
    const double alone = cycles();
    const auto consider = [&](int64_t most_tasks, bool splits_channels) {
      for (int tasks = machine_.task_count(alone, most_tasks); tasks > 1; tasks /= 2) {
        const Choice choice = with_best_bands(tasks, splits_channels);
        if (choice.cost < best.cost) best = choice;
      }
    };
    const BandedLayer& last = trial_.layers.back();
    consider(last.layer.batch * divide_up(last.layer.rows.output, last.layer.rows.tile), false);
    if (trial_.layers.size() == 1 && !last.layer.is_channelwise() && last.layer.groups == 1 && !last.layer.from_planes)
      consider(last.layer.is_winograd() ? point_count(last.layer) : last.vectors / 4, true);
    return best;
  }

  const Graph& graph_;
  const Machine& machine_;
  ScratchBudget budget_;
  Chain trial_;
  std::vector<ValueId> operands_;
};

bool feeds(const Layer& producer, const Layer& consumer) {
  // Winograd's tiles would give a later layer rows that it has not asked for.
  return !producer.is_winograd() && !producer.is_phase() && !consumer.is_phase() && consumer.is_loaded_as_it_lies() &&
         producer.batch == consumer.batch && producer.rows.output == consumer.rows.input &&
         producer.columns.output == consumer.columns.input;
}

}  // namespace

std::vector<Chain> make_chains(const Graph& graph, const Aliases& aliases, std::span<Layer> layers,
                               const Machine& machine) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<std::vector<const Layer*>> runs;
  std::vector<int> run_ending_in(graph.values.size(), -1);
  Scheduler scheduler(graph, aliases, machine);
  for (Layer& layer : layers) {
    scheduler.fit_tiles(layer);
    int run = run_ending_in[layer.input()];
    if (run < 0 || uses[layer.input()] != 1 || !feeds(*runs[run].back(), layer)) {
      run = static_cast<int>(runs.size());
      runs.emplace_back();
    }
    runs[run].push_back(&layer);
    run_ending_in[layer.output()] = run;
  }
  std::vector<Chain> chains;
  for (const std::vector<const Layer*>& run : runs) scheduler.cut(run, chains);
  return chains;
}

}  // namespace tenon::cpu

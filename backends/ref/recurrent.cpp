#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/watch.hpp"
#include "ref/elements.hpp"
#include "ref/scratch.hpp"
#include "ref/steps.hpp"
#include "tenon/graph/scalar_functions.hpp"

namespace tenon::ref {
namespace {

using Cell = op::Recurrent::Cell;
using Vector = std::span<double>;

double clipped(double value, double limit) { return limit > 0 ? std::clamp(value, -limit, limit) : value; }

/// Runs each entry of the batch through all its steps. The names are those of `op::Recurrent`.
class Recurrence {
 public:
  Recurrence(const op::Recurrent& layer, const Signature& signature)
      : layer_(layer),
        steps_(signature.inputs[0].shape[0]),
        batch_(signature.inputs[0].shape[1]),
        rows_(signature.inputs[0].shape[2]),
        cells_(rows_ / (layer.cell == Cell::lstm  ? 4
                        : layer.cell == Cell::gru ? 3
                                                  : 1)),
        width_(signature.output.shape[2]),
        shares_h_(signature.inputs[2].shape[0] == 1),
        shares_c_(layer.cell == Cell::lstm && signature.inputs[3].shape[0] == 1),
        lengths_(layer.cell == Cell::plain ? 3 : 4),
        peepholes_(lengths_ + (layer.has_lengths ? 1 : 0)),
        norm_(peepholes_ + (layer.has_peepholes ? 1 : 0)),
        projection_(norm_ + (layer.normalizes ? 2 : 0)),
        outputs_(signature.inputs.size()),
        read_length_(reader<int64_t>(layer.has_lengths ? signature.inputs[lengths_].type : DataType::int64)),
        read_(reader<double>(signature.output.type)),
        write_(writer<double>(signature.output.type)) {}

  void operator()(Operands operands) const {
    const Vector memory = scratch<double>(rows_ + 2 * cells_ + width_);
    const State state{operands, memory.first(rows_), memory.subspan(rows_, cells_),
                      memory.subspan(rows_ + cells_, cells_), memory.last(width_)};
    for (int64_t entry = 0; entry < batch_; ++entry) run(state, entry);
  }

 private:
  struct State {
    Operands operands;
    Vector a;
    Vector c;
    Vector spare;
    Vector h;
  };

  void load(Vector to, const std::byte* data, int64_t row) const {
    for (int64_t index = 0; index < std::ssize(to); ++index) to[index] = read_(data, row * std::ssize(to) + index);
  }

  void save(Vector from, std::byte* data, int64_t row) const {
    for (int64_t index = 0; index < std::ssize(from); ++index)
      write_(data, row * std::ssize(from) + index, from[index]);
  }

  double dot(const std::byte* matrix, int64_t row, Vector vector) const {
    double sum = 0;
    for (int64_t index = 0; index < std::ssize(vector); ++index)
      sum += read_(matrix, row * std::ssize(vector) + index) * vector[index];
    return sum;
  }

  double activate(const op::Unary& function, double x) const { return apply(function, clipped(x, layer_.gate_clip)); }

  void run(const State& state, int64_t entry) const {
    const Operands operands = state.operands;
    const int64_t length = layer_.has_lengths ? read_length_(operands[lengths_], entry) : steps_;
    if (length < 0 || length > steps_) {
      fail(ErrorCode::invalid_argument, "a sequence of {} steps cannot have the length {}; check the model's inputs",
           steps_, length);
    }
    load(state.h, operands[2], shares_h_ ? 0 : entry);
    if (layer_.cell == Cell::lstm) load(state.c, operands[3], shares_c_ ? 0 : entry);
    for (int64_t step = 0; step < length; ++step) {
      checkpoint();
      const int64_t row = (layer_.reverse ? length - 1 - step : step) * batch_ + entry;
      load(state.a, operands[0], row);
      const int64_t plain_rows = layer_.cell == Cell::gru ? 2 * cells_ : rows_;
      for (int64_t index = 0; index < plain_rows; ++index) state.a[index] += dot(operands[1], index, state.h);
      if (layer_.cell == Cell::lstm) {
        finish_lstm(state);
      } else if (layer_.cell == Cell::gru) {
        finish_gru(state);
      } else {
        std::ranges::transform(state.a, state.h.begin(), [&](double a) { return activate(layer_.candidate, a); });
      }
      save(state.h, operands[outputs_], row);
    }
    save(state.h, operands[outputs_ + 1], entry);
    if (layer_.cell == Cell::lstm) save(state.c, operands[outputs_ + 2], entry);
    std::ranges::fill(state.h, 0);
    for (int64_t step = length; step < steps_; ++step) save(state.h, operands[outputs_], step * batch_ + entry);
  }

  void finish_gru(const State& state) const {
    for (double& a : state.a.first(2 * cells_)) a = activate(layer_.gate, a);
    const Vector s = state.a.subspan(cells_, cells_);
    for (int64_t cell = 0; cell < cells_; ++cell)
      state.spare[cell] = state.h[cell] * (layer_.resets_after ? 1 : s[cell]);
    for (int64_t cell = 0; cell < cells_; ++cell) {
      const int64_t row = 2 * cells_ + cell;
      const double recurrent = dot(state.operands[1], row, state.spare) + read_(state.operands[3], cell);
      const double u = activate(layer_.candidate, state.a[row] + recurrent * (layer_.resets_after ? s[cell] : 1));
      state.h[cell] = (1 - state.a[cell]) * u + state.a[cell] * state.h[cell];
    }
  }

  /// Turns one of the four arguments into its gate's values.
  Vector lstm_gate(const State& state, int64_t gate) const {
    constexpr int64_t candidate = 2;
    const Vector a = state.a.subspan(gate * cells_, cells_);
    if (layer_.has_peepholes && gate != candidate) {
      load(state.spare, state.operands[peepholes_], std::min(gate, candidate));
      for (int64_t cell = 0; cell < cells_; ++cell) a[cell] += state.spare[cell] * state.c[cell];
    }
    if (layer_.normalizes) {
      const double mean = std::accumulate(a.begin(), a.end(), 0.0) / static_cast<double>(cells_);
      for (double& value : a) value -= mean;
      const double variance = std::inner_product(a.begin(), a.end(), a.begin(), 0.0) / static_cast<double>(cells_);
      for (int64_t cell = 0, row = gate * cells_; cell < cells_; ++cell, ++row) {
        a[cell] = a[cell] / std::sqrt(variance + 1e-8) * read_(state.operands[norm_], row) +
                  read_(state.operands[norm_ + 1], row);
      }
    }
    for (double& value : a) value = activate(gate == candidate ? layer_.candidate : layer_.gate, value);
    return a;
  }

  void finish_lstm(const State& state) const {
    const Vector i = lstm_gate(state, 0);
    const Vector f = lstm_gate(state, 1);
    const Vector u = lstm_gate(state, 2);
    for (int64_t cell = 0; cell < cells_; ++cell)
      state.c[cell] = clipped(f[cell] * state.c[cell] + i[cell] * u[cell], layer_.cell_clip);
    const Vector o = lstm_gate(state, 3);
    const Vector result = layer_.projects ? state.spare : state.h;
    for (int64_t cell = 0; cell < cells_; ++cell) result[cell] = o[cell] * apply(layer_.output, state.c[cell]);
    for (int64_t row = 0; layer_.projects && row < width_; ++row) {
      const double projected =
          dot(state.operands[projection_], row, result) + read_(state.operands[projection_ + 1], row);
      state.h[row] = clipped(projected, layer_.projection_clip);
    }
  }

  op::Recurrent layer_;
  int64_t steps_;
  int64_t batch_;
  int64_t rows_;  // of all gates
  int64_t cells_;
  int64_t width_;  // of h
  bool shares_h_;  // among the batch's entries, at the start
  bool shares_c_;
  // Positions among the operands.
  size_t lengths_;
  size_t peepholes_;
  size_t norm_;
  size_t projection_;
  size_t outputs_;
  int64_t (*read_length_)(const std::byte*, int64_t);
  double (*read_)(const std::byte*, int64_t);
  void (*write_)(std::byte*, int64_t, double);
};

}  // namespace

Step step_for(const op::Recurrent& layer, const Signature& signature) { return Recurrence(layer, signature); }

}  // namespace tenon::ref

// Cumulative sums of reals.
#include <algorithm>
#include <cstring>

#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

using Quad [[gnu::vector_size(16)]] = float;

// A tensor as [blocks, length, inner].
struct Scan {
  op::CumulativeScan scan;
  int64_t length;
  int64_t inner;

  int64_t step() const { return scan.reverse ? -inner : inner; }
  int64_t start_of(int64_t block) const { return (block * length + (scan.reverse ? length - 1 : 0)) * inner; }

  void run(Range blocks, const float* from, float* to) const {
    if (inner >= 4) {
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        const int64_t start = start_of(block);
        inner < 8    ? by_columns<4>(from + start, to + start)
        : inner < 32 ? by_columns<8>(from + start, to + start)
                     : by_rows(from + start, to + start);
      }
      return;
    }
    const auto start_of_line = [&](int64_t line) { return start_of(line / inner) + line % inner; };
    const int64_t end = blocks.end * inner;
    for (int64_t line = blocks.begin * inner; line < end; line += 2)
      along_two_lines(start_of_line(line), start_of_line(std::min(line + 1, end - 1)), from, to);
  }

  void by_rows(const float* from, float* to) const {
    scan.exclusive ? std::fill_n(to, inner, 0.0F) : std::copy_n(from, inner, to);
    for (int64_t row = 1; row < length; ++row, from += step(), to += step()) {
      const float* const terms = scan.exclusive ? from : from + step();
      float* const sums = to + step();
#pragma omp simd
      for (int64_t column = 0; column < inner; ++column) sums[column] = to[column] + terms[column];
    }
  }

  // A short row's sums stay in registers, since the next would wait for them to be stored. The last columns may
  // overlap.
  template <int Width>
  void by_columns(const float* from, float* to) const {
    const int64_t apart = step();
    const int64_t lag = scan.exclusive ? apart : 0;
    for (int64_t next = 0; next < inner; next += Width) {
      int64_t place = std::min(next, inner - Width);
      Quad sums[Width / 4] = {};
      if (scan.exclusive) std::fill_n(to + place, Width, 0.0F);
      for (int64_t left = length - (scan.exclusive ? 1 : 0); left > 0; --left, place += apart) {
#pragma GCC unroll 2
        for (int part = 0; part < Width / 4; ++part) {
          Quad terms;
          std::memcpy(&terms, from + place + part * int64_t{4}, sizeof(terms));
          const Quad sum = sums[part] += terms;
          std::memcpy(to + place + lag + part * int64_t{4}, &sum, sizeof(sum));
        }
      }
    }
  }

  // Each addition waits for the last, which leaves time for a second line.
  void along_two_lines(int64_t first, int64_t second, const float* from, float* to) const {
    const int64_t apart = step();
    if (scan.exclusive) to[first] = to[second] = 0;
    const int64_t lag = scan.exclusive ? apart : 0;
    float first_sum = 0;
    float second_sum = 0;
    for (int64_t left = length - (scan.exclusive ? 1 : 0); left > 0; --left, first += apart, second += apart) {
      to[first + lag] = first_sum += from[first];
      to[second + lag] = second_sum += from[second];
    }
  }
};

}  // namespace

bool add_scan(const Compilation& compilation, const Node& node) {
  const auto* sum = node.as<op::CumulativeScan>();
  const TensorInfo& output = compilation.graph.info(node.output());
  if (sum == nullptr || sum->function != op::CumulativeScan::Function::sum || output.type != DataType::float32)
    return false;
  const Scan scan{*sum, output.shape[sum->axis], element_count(std::span(output.shape).subspan(sum->axis + 1))};
  const int64_t blocks = output.element_count() / (scan.length * scan.inner);
  const int tasks = compilation.machine.task_count(static_cast<double>(output.element_count()), blocks);
  compilation.add_tasks(node.inputs, node.output(), tasks, [=](HostProgram::Operands operands, int task) {
    scan.run(part_of(blocks, task, tasks), as_reals(operands[0]), as_reals(operands[1]));
  });
  return true;
}

}  // namespace tenon::cpu

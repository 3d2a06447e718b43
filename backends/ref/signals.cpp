// Running totals, the Fourier transform and noise.
#include <atomic>
#include <complex>
#include <numbers>
#include <random>

#include "core/watch.hpp"
#include "ref/arithmetic.hpp"
#include "ref/elements.hpp"
#include "ref/scratch.hpp"
#include "ref/steps.hpp"
#include "ref/walk.hpp"

namespace tenon::ref {
namespace {

using Complex = std::complex<double>;

int64_t smallest_factor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return factor;
  }
  return number;
}

/// Transforms every `stride`th input, by splitting them into as many interleaved parts as the size's smallest factor.
/// `roots` are those of the whole transform, and `spare` is as large as the output.
void transform(const Complex* input, int64_t stride, std::span<const Complex> roots, std::span<Complex> output,
               std::span<Complex> spare) {
  const int64_t size = std::ssize(output);
  if (size == 1) {
    output[0] = *input;
    return;
  }
  constexpr int64_t long_sum = 256;
  const int64_t parts = smallest_factor(size);
  const int64_t length = size / parts;
  for (int64_t part = 0; part < parts; ++part) {
    transform(input + part * stride, stride * parts, roots, spare.subspan(part * length, length),
              output.subspan(part * length, length));
  }
  for (int64_t bin = 0; bin < size; ++bin) {
    if (parts > long_sum) checkpoint();
    const int64_t offset = bin % length;
    Complex sum = spare[offset];
    for (int64_t part = 1, turn = 0; part < parts; ++part) {
      turn += bin - (turn + bin >= size ? size : 0);
      sum += spare[part * length + offset] * roots[turn * stride];
    }
    output[bin] = sum;
  }
}

}  // namespace

Step step_for(const op::CumulativeScan& scan, const Signature& signature) {
  const DataType type = signature.output.type;
  const bool adds = scan.function == op::CumulativeScan::Function::sum;
  return with_wide_type(type, [&]<class Wide>(Wide) -> Step {
    return [=, axis = split_at(signature.output.shape, scan.axis), read = reader<Wide>(type),
            write = writer<Wide>(type)](Operands operands) {
      for (int64_t line = 0; line < axis.outer * axis.inner; ++line) {
        const int64_t start = line / axis.inner * axis.size * axis.inner + line % axis.inner;
        Wide total = adds ? 0 : 1;
        for (int64_t index = 0; index < axis.size; ++index) {
          const int64_t at = start + (scan.reverse ? axis.size - 1 - index : index) * axis.inner;
          const Wide next = combine(adds ? BinaryFunction::add : BinaryFunction::mul, total, read(operands[0], at));
          write(operands[1], at, scan.exclusive ? total : next);
          total = next;
        }
      }
    };
  });
}

Step step_for(const op::Fourier& fourier, const Signature& signature) {
  const TensorInfo& x = signature.inputs[0];
  const AxisSplit axis = split_at(std::span(x.shape).first(x.rank() - 1), fourier.axis);
  const double turn = (fourier.inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(axis.size);
  const HeldRoom room = hold_room(axis.size, sizeof(Complex));
  std::vector<Complex> roots(axis.size);
  for (int64_t index = 0; index < axis.size; ++index) roots[index] = std::polar(1.0, turn * static_cast<double>(index));
  return [room, axis, roots = std::move(roots), parts = x.shape.back(), bins = signature.output.shape[fourier.axis],
          divisor = static_cast<double>(fourier.inverse ? axis.size : 1), read = reader<double>(x.type),
          write = writer<double>(x.type)](Operands operands) {
    const std::span<Complex> memory = scratch<Complex>(3 * axis.size);
    const std::span<Complex> result = memory.subspan(axis.size, axis.size);
    for (int64_t line = 0; line < axis.outer * axis.inner; ++line) {
      const auto place = [&](int64_t size, int64_t index) {
        return (line / axis.inner * size + index) * axis.inner + line % axis.inner;
      };
      for (int64_t index = 0; index < axis.size; ++index) {
        const int64_t at = place(axis.size, index) * parts;
        memory[index] = {read(operands[0], at), parts == 2 ? read(operands[0], at + 1) : 0};
      }
      transform(memory.data(), 1, roots, result, memory.last(axis.size));
      for (int64_t bin = 0; bin < bins; ++bin) {
        write(operands[1], place(bins, bin) * 2, result[bin].real() / divisor);
        write(operands[1], place(bins, bin) * 2 + 1, result[bin].imag() / divisor);
      }
    }
  };
}

Step step_for(const op::Random& random, const Signature& signature) {
  const DataType type = signature.output.type;
  return [random, count = signature.output.element_count(), read = reader<double>(type),
          write = writer<double>(type)](Operands operands) {
    // Counted across nodes and plans, so that neither two nodes with one seed nor a new shape repeat the noise.
    static std::atomic<uint64_t> draws = 0;
    std::mt19937_64 bits(static_cast<uint64_t>(random.seed) * 0x9E3779B97F4A7C15 + draws++);
    std::normal_distribution<double> normal;
    for (int64_t index = 0; index < count; ++index) {
      // With 24 bits, a uniform number stays below 1 as a float32.
      const double noise = random.distribution == op::Random::Distribution::normal
                               ? normal(bits)
                               : static_cast<double>(bits() >> 40) * 0x1p-24;
      write(operands[2], index, read(operands[0], 0) + read(operands[1], 0) * noise);
    }
  };
}

}  // namespace tenon::ref

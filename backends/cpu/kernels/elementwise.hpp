// Kernels that compute each output from the inputs at the same place. The output may be an input's very bytes.
#pragma once

#include "cpu/kernels/bytes.hpp"
#include "cpu/kernels/maps.hpp"
#include "cpu/kernels/operator_kernels.hpp"
#include "cpu/kernels/special_functions.hpp"

namespace tenon::cpu::TENON_ISA {

/// Most pieces have no wide angle, and so need no branch for each vector.
template <class Function>
void map_angles(int64_t count, const std::byte* from, std::byte* to, Function function, float (*exact)(float)) {
  constexpr int64_t piece = 1024;
  for (; count > 0; count -= piece, from += piece * 4, to += piece * 4) {
    auto are_narrow = is_narrow_angle(splat(0));
    for_each_vector(smaller(count, piece), [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      are_narrow = hn::And(are_narrow, is_narrow_angle(load(FloatTag{}, from + index * 4, used)));
    });
    if (hn::AllTrue(FloatTag{}, are_narrow)) {
      map_interleaved(smaller(count, piece), from, to, function);
    } else {
      map_reals(smaller(count, piece), from, to, [=](Floats x) { return mend_wide_angles(x, function(x), exact); });
    }
  }
}

inline void rescale(const Rescale& arguments, int64_t count, const std::byte* from, std::byte* to) {
  const Floats scale = splat(arguments.scale);
  const Clamp bounds = arguments.clamp;
  if (arguments.to.format == Format::real)
    return map(ByteCodec(arguments.from), RealCodec({}), count, from, to, [&](Floats x) { return hn::Mul(x, scale); });
  const Narrower narrow(arguments.to, bounds);
  if (arguments.from.format == Format::real) {
    const auto quantized = [&](Floats x) TENON_INLINE_LAMBDA { return saturate(hn::Div(x, scale), bounds); };
    if (count < vector_bytes) return map(RealCodec({}), ByteCodec(arguments.to), count, from, to, quantized);
    generate(RawBytes{}, count, to, [&](int64_t index, auto /*all*/) TENON_INLINE_LAMBDA {
      return in_order(narrow([&](int quarter) TENON_INLINE_LAMBDA {
        return quantized(load_floats(from + index * 4 + quarter * vector_bytes));
      }));
    });
  } else if (count < vector_bytes || !Narrower::takes(arguments.scale)) {
    map(ByteCodec(arguments.from), ByteCodec(arguments.to), count, from, to,
        [&](Floats x) { return saturate(hn::Mul(x, scale), bounds); });
  } else {
    const Widener widen(arguments.from);
    map(RawBytes{}, RawBytes{}, count, from, to, [&](Bytes x) TENON_INLINE_LAMBDA {
      return narrow([&](int quarter) TENON_INLINE_LAMBDA { return hn::Mul(widen(x, quarter), scale); });
    });
  }
}

inline void unary(const UnaryArguments& arguments, int64_t count, const std::byte* from, std::byte* to) {
  const auto run = [&](const auto& function) { map_reals(count, from, to, function); };
  const auto run_long = [&](const auto& function) { map_interleaved(count, from, to, function); };
  const float alpha = arguments.alpha;
  const float beta = arguments.beta;
  switch (arguments.function) {
    case UnaryKernel::clamp: return run([=](Floats x) { return clamp(x, {alpha, beta}); });
    case UnaryKernel::abs: return run([](Floats x) { return hn::Abs(x); });
    case UnaryKernel::neg: return run([](Floats x) { return hn::Neg(x); });
    case UnaryKernel::sqrt: return run([](Floats x) { return hn::Sqrt(x); });
    case UnaryKernel::rsqrt: return run([](Floats x) { return hn::Div(splat(1), hn::Sqrt(x)); });
    case UnaryKernel::reciprocal: return run([](Floats x) { return hn::Div(splat(1), x); });
    case UnaryKernel::exp: return run_long([](Floats x) { return exponential(x); });
    case UnaryKernel::log: return run([](Floats x) { return logarithm(x); });
    case UnaryKernel::sin: return map_angles(count, from, to, [](Floats x) { return sine<false>(x); }, ::sinf);
    case UnaryKernel::cos: return map_angles(count, from, to, [](Floats x) { return sine<true>(x); }, ::cosf);
    case UnaryKernel::erf: return run([](Floats x) { return error_function(x); });
    case UnaryKernel::tanh: return run_long([](Floats x) { return hyperbolic_tangent(x); });
    case UnaryKernel::sigmoid: return run_long([](Floats x) { return sigmoid(x); });
    case UnaryKernel::softplus: return run([](Floats x) { return softplus(x); });
    case UnaryKernel::swish: return run_long([](Floats x) { return swish(x); });
    case UnaryKernel::elu: return run_long([=](Floats x) { return elu(x, alpha); });
    case UnaryKernel::gelu: return run_long([](Floats x) { return gelu(x); });
    case UnaryKernel::gelu_tanh: return run_long([](Floats x) { return gelu_tanh(x); });
    case UnaryKernel::floor: return run([](Floats x) { return hn::Floor(x); });
    case UnaryKernel::ceil: return run([](Floats x) { return hn::Ceil(x); });
    case UnaryKernel::round: return run([](Floats x) { return hn::Round(x); });
    case UnaryKernel::square: return run([](Floats x) { return hn::Mul(x, x); });
    case UnaryKernel::cube: return run([](Floats x) { return hn::Mul(hn::Mul(x, x), x); });
    case UnaryKernel::half_power: return run([](Floats x) { return half_power(x); });
    case UnaryKernel::inverse_half_power: return run([](Floats x) { return hn::Div(splat(1), half_power(x)); });
    case UnaryKernel::hard_sigmoid: return run([=](Floats x) { return hard_sigmoid(x, alpha, beta); });
    case UnaryKernel::hard_swish: return run([](Floats x) { return hard_swish(x); });
    case UnaryKernel::leaky_relu: return run([=](Floats x) { return sloped(x, splat(alpha)); });
  }
}

/// `codecs` are those of the operands and of the result.
template <class Values, class Function>
void combine(const BinaryArguments& shared, const Values (&codecs)[3], Block block, const std::byte* a,
             const std::byte* b, std::byte* to, Function function) {
  const BinaryArguments arguments = shared;  // copies, which no store can change
  const Values a_codec = codecs[0];
  const Values b_codec = codecs[1];
  const Values output = codecs[2];
  const auto run = [&](const auto& read_a, const auto& read_b) TENON_INLINE_LAMBDA {
    generate(output, block.columns, to, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      const int64_t place = index * Values::size;
      return function(read_a(a_codec, a + place, used), read_b(b_codec, b + place, used));
    });
  };
  const auto each = [](const Values& codec, const std::byte* from, auto used)
                        TENON_INLINE_LAMBDA { return codec.read(from, used); };
  const auto repeated = [](const Values& codec, const std::byte* from) TENON_INLINE_LAMBDA {
    return [value = codec.repeat(from)](const Values&, const std::byte*, auto) TENON_INLINE_LAMBDA { return value; };
  };
  for (int64_t row = 0; row < block.rows; ++row) {
    if (arguments.a_strides.column == 0) {
      run(repeated(a_codec, a), each);
    } else if (arguments.b_strides.column == 0) {
      run(each, repeated(b_codec, b));
    } else {
      run(each, each);
    }
    a += arguments.a_strides.row;
    b += arguments.b_strides.row;
    to += arguments.output_row;
  }
}

template <class Values, class Function>
void combine_floats(const BinaryArguments& arguments, Block block, const std::byte* a, const std::byte* b,
                    std::byte* to, Function function) {
  combine(arguments, {Values(arguments.a), Values(arguments.b), Values(arguments.output)}, block, a, b, to,
          [=, bounds = arguments.clamp](Floats x, Floats y)
              TENON_INLINE_LAMBDA { return clamp(function(x, y), bounds); });
}

inline void binary_of_bytes(const BinaryArguments& arguments, Block block, const std::byte* a, const std::byte* b,
                            std::byte* to) {
  const auto on_bytes = [&](const auto& function) { combine<RawBytes>(arguments, {}, block, a, b, to, function); };
  if (arguments.function == BinaryKernel::min || arguments.function == BinaryKernel::max) {
    const uint8_t flipped = sign_bit(arguments.output.format) ^ (arguments.function == BinaryKernel::min ? 255 : 0);
    return on_bytes([flip = hn::Set(ByteTag{}, flipped)](Bytes x, Bytes y)
                        TENON_INLINE_LAMBDA { return hn::Xor(hn::Max(hn::Xor(x, flip), hn::Xor(y, flip)), flip); });
  }
  const auto run = [&](const auto& function) {
    if (block.columns < vector_bytes || !Narrower::takes(arguments.a_scale) || !Narrower::takes(arguments.b_scale))
      return combine_floats<ByteCodec>(arguments, block, a, b, to, function);
    on_bytes([=, widen_a = Widener(arguments.a), widen_b = Widener(arguments.b),
              narrow = Narrower(arguments.output, arguments.clamp)](Bytes x, Bytes y) TENON_INLINE_LAMBDA {
      return narrow([&](int quarter)
                        TENON_INLINE_LAMBDA { return function(widen_a(x, quarter), widen_b(y, quarter)); });
    });
  };
  const float a_scale = arguments.a_scale;
  const float b_scale = arguments.b_scale;
  if (arguments.function == BinaryKernel::mul)
    return run([=](Floats x, Floats y) { return hn::Mul(hn::Mul(x, y), splat(a_scale)); });
  run([=](Floats x, Floats y) { return hn::Add(hn::Mul(x, splat(a_scale)), hn::Mul(y, splat(b_scale))); });
}

inline void binary(const BinaryArguments& arguments, Block block, const std::byte* a, const std::byte* b,
                   std::byte* to) {
  if (arguments.output.format != Format::real) return binary_of_bytes(arguments, block, a, b, to);
  const auto run = [&](const auto& function) { combine_floats<RealCodec>(arguments, block, a, b, to, function); };
  switch (arguments.function) {
    case BinaryKernel::add: return run([](Floats x, Floats y) { return hn::Add(x, y); });
    case BinaryKernel::sub: return run([](Floats x, Floats y) { return hn::Sub(x, y); });
    case BinaryKernel::mul: return run([](Floats x, Floats y) { return hn::Mul(x, y); });
    case BinaryKernel::div: return run([](Floats x, Floats y) { return hn::Div(x, y); });
    case BinaryKernel::min: return run([](Floats x, Floats y) { return minimum(x, y); });
    case BinaryKernel::max: return run([](Floats x, Floats y) { return maximum(x, y); });
    case BinaryKernel::squared_difference:
      return run([](Floats x, Floats y) { return hn::Mul(hn::Sub(x, y), hn::Sub(x, y)); });
    case BinaryKernel::prelu: return run([](Floats x, Floats y) { return sloped(x, y); });
  }
}

template <class Values, class Count>
TENON_INLINE Floats read_run(const Values& codec, Run run, int64_t index, Count used) {
  return run.step == 0 ? codec.repeat(run.start) : codec.read(run.start + index * Values::size, used);
}

inline void wrapping(BinaryKernel function, int64_t count, Run a, Run b, std::byte* to) {
  const RealCodec words({});
  generate(words, count, to, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    const hn::RebindToUnsigned<IntTag> tag;
    const auto x = hn::BitCast(tag, read_run(words, a, index, used));
    const auto y = hn::BitCast(tag, read_run(words, b, index, used));
    return hn::BitCast(FloatTag{}, function == BinaryKernel::add   ? hn::Add(x, y)
                                   : function == BinaryKernel::sub ? hn::Sub(x, y)
                                                                   : hn::Mul(x, y));
  });
}

}  // namespace tenon::cpu::TENON_ISA

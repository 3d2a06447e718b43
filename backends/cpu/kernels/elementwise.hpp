// Kernels that compute each output from the inputs at the same place. The output may be an input's very bytes.
#pragma once

#include "cpu/kernels/operator_kernels.hpp"
#include "cpu/kernels/special_functions.hpp"

namespace tenon::cpu::TENON_ISA {

/// Writes `compute(index, lane_count)` over `count` elements.
template <class To, class Compute>
TENON_INLINE void generate(const To& writer, int64_t count, std::byte* to, const Compute& compute) {
  if (count < lanes) return writer.write(compute(int64_t{0}, static_cast<int>(count)), to, static_cast<int>(count));
  // The last vector may overlap the one before, so it is read before that is written.
  const Floats last = compute(count - lanes, AllLanes{});
  for (int64_t index = 0; index < count - lanes; index += lanes)
    writer.write(compute(index, AllLanes{}), to + index * To::size, AllLanes{});
  writer.write(last, to + (count - lanes) * To::size, AllLanes{});
}

template <class From, class To, class Function>
TENON_INLINE void map(const From& reader, const To& writer, int64_t count, const std::byte* from, std::byte* to,
                      const Function& function) {
  generate(writer, count, to, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    return function(reader.read(from + index * From::size, used));
  });
}

/// `map` with one copy of `function`'s code, which may be long.
template <class Function>
[[gnu::flatten]] void map_reals(int64_t count, const std::byte* from, std::byte* to, Function function) {
  alignas(vector_bytes) std::byte last[vector_bytes];
  const int64_t bytes = count * 4;
  const int used = static_cast<int>(smaller<int64_t>(count, lanes));
  const int64_t last_place = bytes - used * 4;
  // The last vector may overlap the one before, so it is computed first and written last.
  Floats x = load(FloatTag{}, from + last_place, used);
  std::byte* target = last;
  for (int64_t place = 0;; place += vector_bytes) {
    store(function(x), target);
    if (place >= last_place) break;
    x = load_floats(from + place);
    target = to + place;
  }
  store(load_floats(last), to + last_place, used);
}

inline void rescale(const Rescale& arguments, int64_t count, const std::byte* from, std::byte* to) {
  const Floats scale = splat(arguments.scale);
  const Clamp bounds = arguments.clamp;
  if (arguments.from.format == Format::real) {
    map(RealCodec({}), ByteCodec(arguments.to), count, from, to,
        [&](Floats x) { return saturate(hn::Div(x, scale), bounds); });
  } else if (arguments.to.format == Format::real) {
    map(ByteCodec(arguments.from), RealCodec({}), count, from, to, [&](Floats x) { return hn::Mul(x, scale); });
  } else {
    map(ByteCodec(arguments.from), ByteCodec(arguments.to), count, from, to,
        [&](Floats x) { return saturate(hn::Mul(x, scale), bounds); });
  }
}

inline void unary(const UnaryArguments& arguments, int64_t count, const std::byte* from, std::byte* to) {
  const auto run = [&](const auto& function) { map_reals(count, from, to, function); };
  const float alpha = arguments.alpha;
  const float beta = arguments.beta;
  switch (arguments.function) {
    case UnaryKernel::clamp: return run([=](Floats x) { return clamp(x, {alpha, beta}); });
    case UnaryKernel::abs: return run([](Floats x) { return hn::Abs(x); });
    case UnaryKernel::neg: return run([](Floats x) { return hn::Neg(x); });
    case UnaryKernel::sqrt: return run([](Floats x) { return hn::Sqrt(x); });
    case UnaryKernel::rsqrt: return run([](Floats x) { return hn::Div(splat(1), hn::Sqrt(x)); });
    case UnaryKernel::reciprocal: return run([](Floats x) { return hn::Div(splat(1), x); });
    case UnaryKernel::exp: return run([](Floats x) { return exponential(x); });
    case UnaryKernel::log: return run([](Floats x) { return logarithm(x); });
    case UnaryKernel::sin: return run([](Floats x) { return sine(x); });
    case UnaryKernel::cos: return run([](Floats x) { return cosine(x); });
    case UnaryKernel::erf: return run([](Floats x) { return error_function(x); });
    case UnaryKernel::tanh: return run([](Floats x) { return hyperbolic_tangent(x); });
    case UnaryKernel::sigmoid: return run([](Floats x) { return sigmoid(x); });
    case UnaryKernel::softplus: return run([](Floats x) { return softplus(x); });
    case UnaryKernel::swish: return run([](Floats x) { return swish(x); });
    case UnaryKernel::elu: return run([=](Floats x) { return elu(x, alpha); });
    case UnaryKernel::gelu: return run([](Floats x) { return gelu(x); });
    case UnaryKernel::gelu_tanh: return run([](Floats x) { return gelu_tanh(x); });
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

template <class Values, class Function>
void combine(const BinaryArguments& shared, Block block, const std::byte* a, const std::byte* b, std::byte* to,
             const Function& function) {
  const BinaryArguments arguments = shared;  // a copy, which no store can change
  const Values a_codec(arguments.a);
  const Values b_codec(arguments.b);
  const Values output(arguments.output);
  const auto run = [&](const auto& read_a, const auto& read_b) TENON_INLINE_LAMBDA {
    generate(output, block.columns, to, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      const int64_t place = index * Values::size;
      return clamp(function(read_a(a_codec, a + place, used), read_b(b_codec, b + place, used)), arguments.clamp);
    });
  };
  const auto each = [](const Values& codec, const std::byte* from, auto used)
                        TENON_INLINE_LAMBDA { return codec.read(from, used); };
  const auto repeated = [](const Values& codec, const std::byte* from) TENON_INLINE_LAMBDA {
    return [value = splat(codec.read_one(from))](const Values&, const std::byte*, auto)
               TENON_INLINE_LAMBDA { return value; };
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

inline void binary(const BinaryArguments& arguments, Block block, const std::byte* a, const std::byte* b,
                   std::byte* to) {
  if (arguments.output.format != Format::real) {
    const auto run = [&](const auto& function) { combine<ByteCodec>(arguments, block, a, b, to, function); };
    const float a_scale = arguments.a_scale;
    const float b_scale = arguments.b_scale;
    if (arguments.function == BinaryKernel::mul) {
      return run([=](Floats x, Floats y) { return hn::Mul(hn::Mul(x, y), splat(a_scale)); });
    }
    return run([=](Floats x, Floats y) { return hn::Add(hn::Mul(x, splat(a_scale)), hn::Mul(y, splat(b_scale))); });
  }
  const auto run = [&](const auto& function) { combine<RealCodec>(arguments, block, a, b, to, function); };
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
  return run.step == 0 ? splat(codec.read_one(run.start)) : codec.read(run.start + index * Values::size, used);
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

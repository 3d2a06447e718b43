// Operators on codes of a few bits, several of which share a word.
#include <bit>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

using enum Need;

/// Numbers of `count` digits in a base, with the least significant first.
struct Digits {
  int64_t base;
  int64_t count;

  Term places(Term like) const {
    std::vector<int64_t> powers{1};
    while (std::ssize(powers) < count) powers.push_back(powers.back() * base);
    return table_of(like.builder, powers).as(like.type());
  }

  /// Along the last axis, which is filled up with zeros.
  Term join(Term digits) const {
    const int64_t numbers = parts_for(digits.size(-1), count);
    return (digits.fitted(-1, numbers * count).regrouped(-1, 1, {numbers, count}) * places(digits))
        .reduced(op::Reduce::Function::sum, -1);
  }

  Term split(Term numbers) const {
    const int64_t size = numbers.size(-1);
    return (numbers.regrouped(-1, 1, {size, 1}) / places(numbers) % static_cast<double>(base))
        .regrouped(-2, 2, {times(size, count)});
  }
};

struct Packing {
  Digits group;  ///< codes as the digits of a number
  Digits bits;   ///< the bits of that number
  Digits word;
  int axis;
};

Packing read_packing(Call& call, DataType word) {
  if (word != DataType::uint8 && word != DataType::uint32) fail(invalid, "words cannot be {}", to_string(word));
  Digits group{0, 1};
  if (!call.has("bits")) {
    group = {call.integer("radix"), call.integer("group_size")};
  } else if (const int64_t bits = call.integer("bits"); bits >= 1 && bits <= 8) {
    group.base = int64_t{1} << bits;
  }
  if (group.base < 2 || group.base > 256 || group.count < 1 || group.count > 62)
    fail(invalid, "the size of its codes is out of range");
  int64_t combinations = 1;
  for (int64_t digit = 0; digit < group.count; ++digit) {
    if (__builtin_mul_overflow(combinations, group.base, &combinations)) fail(invalid, "a group does not fit 63 bits");
  }
  const auto width = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(combinations - 1)));
  return {group, {2, width}, {2, 8 * static_cast<int64_t>(size_of(word))}, call.axis(-1)};
}

Results pack(Call& call) {
  const DataType type = data_type(call.integer("output_type", 2));
  const Packing packing = read_packing(call, type);
  if (call.declared_type(0) != DataType::uint8) fail(invalid, "the codes must be uint8");
  return compose(call, {shape}, {{type, rank_like(call.builder, call.input(0)).shape}}, [=](const Operands& in) {
    const Term codes = in[0].moved(packing.axis, -1).as(DataType::int64);
    return packing.word.join(packing.bits.split(packing.group.join(codes))).as(type).moved(-1, packing.axis);
  });
}

Results unpack(Call& call) {
  const Packing packing = read_packing(call, call.declared_type(0));
  return compose(
      call, {shape, value}, {{DataType::uint8, rank_like(call.builder, call.input(0)).shape}}, [=](const Operands& in) {
        const Term words = in[0].moved(packing.axis, -1).as(DataType::int64);
        const int64_t count = in.integer(1);
        if (count < 0) fail(invalid, "the count is {}", count);
        const int64_t bits = times(parts_for(count, packing.group.count), packing.bits.count);
        if (parts_for(bits, packing.word.count) != words.size(-1))
          fail(invalid, "{} words do not hold {} codes", words.size(-1), count);
        const Term codes = packing.group.split(packing.bits.join(packing.word.split(words).fitted(-1, bits)));
        return codes.fitted(-1, count).as(DataType::uint8).moved(-1, packing.axis);
      });
}

/// The weights [n, k] of a MatMulNBits, whose inputs are a, the codes, and a scale and zero point for each block.
Term unpack_weights(const Operands& in, int64_t n, int64_t k, int64_t bits, int64_t block) {
  const int64_t blocks = parts_for(k, block);
  const auto codes_in = [&](Term bytes, int64_t count) {
    if (bytes.type() != DataType::uint8) fail(invalid, "packed codes must be uint8");
    bytes = bytes.reshaped({n, parts_for(times(count, bits), 8)});
    return (bits == 8 ? bytes : Digits{int64_t{1} << bits, 8 / bits}.split(bytes)).fitted(1, count).as(in[2].type());
  };
  const Term scales = in[2].reshaped({n, blocks, 1});
  Term zeros = scales.number(static_cast<double>(int64_t{1} << (bits - 1)));
  if (in.has(3)) zeros = (is_float(in[3].type()) ? in[3] : codes_in(in[3], blocks)).reshaped({n, blocks, 1});
  const Term codes = codes_in(in[1], times(blocks, block)).reshaped({n, blocks, block});
  return ((codes - zeros) * scales).reshaped({n, blocks * block}).fitted(1, k);
}

Results mat_mul_n_bits(Call& call) {
  Builder& builder = call.builder;
  call.disregard({"accuracy_level"});  // allows less than the float32 that is used
  const int64_t n = call.integer("N");
  const int64_t k = call.integer("K");
  const int64_t bits = call.integer("bits", 4);
  const int64_t block = call.integer("block_size");
  if (bits != 2 && bits != 8) call.require("bits", 4);
  if (n < 1 || k < 1 || block < 8 || block % 8 != 0) fail(invalid, "its sizes are out of range");
  auto inputs = awaited(call, {nothing, shape, shape, shape});
  inputs.front().reset();
  const Results weights = compose(builder, inputs, {elements_like(builder, call.float_input(2), {n, k})},
                                  [=](const Operands& in) { return unpack_weights(in, n, k, bits, block); });
  std::vector<ValueId> operands{call.float_input(0), weights.values.front()};
  if (call.has_input(5)) operands.push_back(call.input(5));
  return builder.add(op::MatMul{true}, std::move(operands));
}

}  // namespace

Family packing_operators() {
  return {{"Pack", pack}, {"Unpack", unpack}, {"MatMulNBits", mat_mul_n_bits, microsoft_domain}};
}

}  // namespace tenon::onnx

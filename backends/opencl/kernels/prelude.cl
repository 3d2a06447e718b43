// What all routines share. A routine is the work of one work-group of GROUP_SIZE items, and the files that define
// OWN(PHASE) are its phases. Their capitalized constants and accessors come from the generator. Every function of a
// routine takes its PARAMETERS: the numbers of the `group` and the `work_item`, local `scratch`, and a pointer for each
// argument.

// Quantized results depend on each operation being rounded by itself.
#pragma OPENCL FP_CONTRACT OFF

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define OWN(name) JOIN(ROUTINE, name)
#define CONVERT(type, x) JOIN(convert_, type)(x)
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define PLUS(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))
// Both give NaN if either operand is NaN.
#define LARGER(a, b) (((a) > (b)) | ((a) != (a)) ? (a) : (b))
#define SMALLER(a, b) (((a) < (b)) | ((a) != (a)) ? (a) : (b))
#define MIX(low, high, weight) ((low) * (1.0f - (weight)) + (high) * (weight))
#define SIGMOID(x) reciprocal(1.0f + exp(-(x)))

// The normal distribution's tail is exp(-x * x / 2) times a series in t, which is fitted to within 2.2e-7 of its value.
// A driver's erfc is several times as long, and large tiles have a copy for each result.
INLINE float gelu(float x) {
  const float size = fmin(fabs(x), 15.0f);
  const float t = reciprocal(MULTIPLY_ADD(size, 0.3125f, 1.0f));
  float series = MULTIPLY_ADD(t, 0.0353809185f, -0.136031464f);
  series = MULTIPLY_ADD(t, series, 0.14076902f);
  series = MULTIPLY_ADD(t, series, -0.00491938554f);
  series = MULTIPLY_ADD(t, series, 0.105621934f);
  series = MULTIPLY_ADD(t, series, 0.109602429f);
  series = MULTIPLY_ADD(t, series, 0.124915108f);
  series = MULTIPLY_ADD(t, series, 0.124661542f);
  // The exponential magnifies the rounding of the square, and the last factor takes that error out again.
  const float square = size * size;
  const float tail = t * series * exp(-0.5f * square) * MULTIPLY_ADD(fma(size, size, -square), -0.5f, 1.0f);
  return x * (x < 0.0f ? tail : 1.0f - tail);
}

// For results that are rounded to halves anyway: erfc by formula 7.1.26 of Abramowitz and Stegun, within 2e-7.
INLINE float quick_gelu(float x) {
  const float t = reciprocal(MULTIPLY_ADD(fabs(x), 0.3275911f * M_SQRT1_2_F, 1.0f));
  float series = MULTIPLY_ADD(t, 1.061405429f / 2, -1.453152027f / 2);
  series = MULTIPLY_ADD(t, series, 1.421413741f / 2);
  series = MULTIPLY_ADD(t, series, -0.284496736f / 2);
  series = MULTIPLY_ADD(t, series, 0.254829592f / 2);
  const float tail = t * series * exp2(x * x * (-M_LOG2E_F / 2));
  return x * (x < 0.0f ? tail : 1.0f - tail);
}

#define ROUND_TO(type, x, zero, low, high) \
  (CONVERT(type, rint(fmin(fmax(x, (float)(low - zero)), (float)(high - zero)))) + zero)

// Halves travel as ushorts, which need no extension, and which compilers load as whole vectors.
#define HALF_CONVERSIONS(width)                                  \
  INLINE float##width from_halves##width(ushort##width halves) { \
    return vload_half##width(0, (private const half*)&halves);   \
  }                                                              \
  INLINE ushort##width to_halves##width(float##width floats) {   \
    ushort##width halves;                                        \
    vstore_half##width##_rte(floats, 0, (private half*)&halves); \
    return halves;                                               \
  }
HALF_CONVERSIONS()
HALF_CONVERSIONS(2)
HALF_CONVERSIONS(4)
HALF_CONVERSIONS(8)

// A fault is a word that the host looks at after the run. The kernel goes on with a harmless value.
INLINE uint checked_index(long index, long size, global int* fault) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  atomic_or(fault, 1);
  return 0;
}

INLINE long checked_divisor(long divisor, global int* fault) {
  if (divisor != 0) return divisor;
  atomic_or(fault, 1);
  return 1;
}

// The lowest number divided by -1 wraps around instead of trapping.
#define QUOTIENT(a, b) ((b) == -1 ? -(ulong)(a) : (ulong)((a) / ((b) == -1 ? 1 : (b))))
#define REMAINDER(a, b) ((a) % ((b) == -1 ? 1 : (b)))
#define ROUNDS_UP(a, b) (REMAINDER(a, b) != 0 && ((a) < 0) != ((b) < 0))

// A quad is four neighbours in a line of `length` elements at `start`. Accessors have a width of 4 where lines are
// whole quads, and else of 1. Past the line's end, reading repeats other elements and emitting does nothing.
#define READ_QUAD(width, type, read, start, at, length) JOIN(READ_QUAD_, width)(type, read, start, at, length)
#define READ_QUAD_4(type, read, start, at, length) read((start) + min((uint)(at), length - 4u))
#define READ_QUAD_1(type, read, start, at, length)                                                   \
  ((type)(read((start) + min((uint)(at), length - 1u)), read((start) + min((at) + 1u, length - 1u)), \
          read((start) + min((at) + 2u, length - 1u)), read((start) + min((at) + 3u, length - 1u))))

// EMIT takes a result's row and column in the group's patch, its index in the whole tensor, and its value.
#define EMIT(row, column, index, value) PLACE(row, column, index, FINISH(index, value))
#define EMIT_QUAD(row, column, index, room, quad) JOIN(EMIT_QUAD_, WIDTH)(row, column, index, room, quad)
#define EMIT_QUAD_4(row, column, index, room, quad) EMIT(row, column, index, quad)
#define EMIT_QUAD_1(row, column, index, room, quad)              \
  EMIT(row, column, index, quad.s0);                             \
  if ((room) > 1) EMIT(row, (column) + 1, (index) + 1, quad.s1); \
  if ((room) > 2) EMIT(row, (column) + 2, (index) + 2, quad.s2); \
  if ((room) > 3) EMIT(row, (column) + 3, (index) + 3, quad.s3)

// The input that a tap reads for an output, along one axis. It may lie outside the picture.
INLINE int window_source(int output, int tap, int stride, int dilation, int pad) {
  return (output * stride - pad) + tap * dilation;
}

INLINE int transposed_source(int output, int tap, int stride, int dilation, int pad) {
  const int spread = (output + pad) - tap * dilation;
  return spread % stride == 0 ? spread / stride : -1;
}

INLINE int pixel_at(uint picture, uint y, uint x, uint height, uint width) {
  return (y < height) & (x < width) ? (int)((picture * height + y) * width + x) : -1;
}

#define SOURCE_Y(y, tap) AXIS_SOURCE(y, tap, STRIDE_HEIGHT, DILATION_HEIGHT, PAD_HEIGHT)
#define SOURCE_X(x, tap) AXIS_SOURCE(x, tap, STRIDE_WIDTH, DILATION_WIDTH, PAD_WIDTH)
// The input pixel that a tap reads for an output pixel, both counted over the whole batch; -1 for none.
#define SOURCE_PIXEL(pixel, tap)                                                                                 \
  pixel_at((pixel) / (OUT_HEIGHT * OUT_WIDTH), SOURCE_Y((pixel) / OUT_WIDTH % OUT_HEIGHT, (tap) / KERNEL_WIDTH), \
           SOURCE_X((pixel) % OUT_WIDTH, (tap) % KERNEL_WIDTH), IN_HEIGHT, IN_WIDTH)

// In a reduction, PARTS work-items share each of a group's items. They are neighbours if the reduction goes ALONG the
// last axis, and then a vector holds steps of one item. Otherwise it holds one step of neighbouring items.
#define GROUP_ITEMS (GROUP_SIZE / PARTS)
#define PART_DISTANCE (ALONG ? 1 : GROUP_ITEMS)
#define THIS_PART (work_item / PART_DISTANCE % PARTS)
#define THIS_SLOT (ALONG ? work_item / PARTS : work_item % GROUP_ITEMS)
#define ITEM_WIDTH (ALONG ? 1 : WIDTH)
#define STEP_WIDTH (ALONG ? WIDTH : 1)
#define FOR_EACH_TURN(k)                                                                                      \
  STEP_UNROLLING for (uint turn = 0, k = THIS_PART * STEP_WIDTH; turn < DIVIDE_UP(COUNT, PARTS * STEP_WIDTH); \
                      ++turn, k += PARTS * STEP_WIDTH)
#define IS_STEP(k) (COUNT % (PARTS * STEP_WIDTH) == 0 || (k) < COUNT)
#define FOR_EACH_STEP(k) FOR_EACH_TURN(k) if (IS_STEP(k))

#define FOLD_LANES(fold, value) JOIN(FOLD_LANES_, WIDTH)(fold, value)
#define FOLD_LANES_1(fold, value)
#define FOLD_LANES_4(fold, value)     \
  if (ALONG) {                        \
    value = fold(value, value.s1032); \
    value = fold(value, value.s2301); \
  }

// Leaves in `value` the fold over all parts of the item, always in the same order. The whole group must come here.
#define FOLD_PARTS(type, fold, value)                                                                       \
  {                                                                                                         \
    FOLD_LANES(fold, value)                                                                                 \
    uint distance = PART_DISTANCE;                                                                          \
    for (; distance < min((uint)(PART_DISTANCE * PARTS), SUBGROUP_SIZE); distance *= 2) {                   \
      union { type whole; uint words[sizeof(type) / 4]; } other = {value};                                  \
      UNROLLED for (uint word = 0; word < sizeof(type) / 4; ++word) {                                       \
        other.words[word] = shuffle_xor(other.words[word], distance);                                       \
      }                                                                                                     \
      value = fold(value, other.whole);                                                                     \
    }                                                                                                       \
    if (PARTS > 1 && PART_DISTANCE * PARTS > CERTAIN_SUBGROUP_SIZE) {                                       \
      local type* shared = (local type*)(scratch + FOLD_SCRATCH);                                           \
      shared[work_item] = value;                                                                            \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                         \
      shared += work_item - THIS_PART * PART_DISTANCE;                                                      \
      value = shared[0];                                                                                    \
      for (uint at = distance; at < PART_DISTANCE * PARTS; at += distance) value = fold(value, shared[at]); \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                         \
    }                                                                                                       \
  }

// One step of a product for each kind of arithmetic: `x` is a pack of terms of one row, and `w` their weights for a
// quad of columns.

#define MULTIPLY_NUMBERS(type, name, multiply_add)             \
  INLINE type name(type sums, type x, private const type* w) { \
    sums = multiply_add((type)x.s0, w[0], sums);               \
    sums = multiply_add((type)x.s1, w[1], sums);               \
    sums = multiply_add((type)x.s2, w[2], sums);               \
    return multiply_add((type)x.s3, w[3], sums);               \
  }
MULTIPLY_NUMBERS(float4, multiply_float4, MULTIPLY_ADD)
MULTIPLY_NUMBERS(int4, multiply_int4, PLAIN_MULTIPLY_ADD)
MULTIPLY_NUMBERS(long4, multiply_long4, PLAIN_MULTIPLY_ADD)

#define ABSENT (-0.0f)
#define ADD_IF_PRESENT(x, w, sums) (as_int((x).s0) == as_int(ABSENT) ? (sums) : MULTIPLY_ADD(x, w, sums))
MULTIPLY_NUMBERS(float4, multiply_present_terms, ADD_IF_PRESENT)

INLINE int4 dot_columns(int4 sums, uint x, uint4 w) {
  return (int4)(dot_bytes(sums.s0, x, w.s0), dot_bytes(sums.s1, x, w.s1), dot_bytes(sums.s2, x, w.s2),
                dot_bytes(sums.s3, x, w.s3));
}

INLINE int4 multiply_bytes(int4 sums, uint4 x, private const uint4* w) {
  return dot_columns(dot_columns(dot_columns(dot_columns(sums, x.s0, w[0]), x.s1, w[1]), x.s2, w[2]), x.s3, w[3]);
}

#if USES_HALVES && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HALF_TERMS half4
#define AS_TERMS(words) as_half4(words)
#else
#define HALF_TERMS float4
#define AS_TERMS(words) from_halves4(as_ushort4(words))
#endif
MULTIPLY_NUMBERS(HALF_TERMS, multiply_half_terms, MULTIPLY_ADD)

// Only the four terms of a step are summed in half precision.
INLINE float4 multiply_halves(float4 sums, uint2 x, private const uint2* w) {
  const HALF_TERMS weights[4] = {AS_TERMS(w[0]), AS_TERMS(w[1]), AS_TERMS(w[2]), AS_TERMS(w[3])};
  return sums + convert_float4(multiply_half_terms((HALF_TERMS)0, AS_TERMS(x), weights));
}

#if USES_PTX
// A warp multiplies 16 rows by 16 columns in four instructions. The order of a sum's terms is free, so a lane's pack is
// simply 16 bytes of its row. The weights are packed to match, and so that each lane ends with a quad of columns.
#define MATRIX_INSTRUCTION(type, instruction, kind, upper, lower, a, b, w)                      \
  {                                                                                             \
    type s0 = upper.s0, s1 = upper.s1, s2 = lower.s0, s3 = lower.s1;                            \
    asm volatile(instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : kind(s0), kind(s1), kind(s2), kind(s3)                                       \
                 : "r"(a.s0), "r"(b.s0), "r"(a.s1), "r"(b.s1), "r"(w.s0), "r"(w.s1));           \
    upper = (type##2)(s0, s1);                                                                  \
    lower = (type##2)(s2, s3);                                                                  \
  }
#define MULTIPLY_MATRICES(type, name, instruction, kind)                                             \
  INLINE void name(private type##4* sums, private const uint4* x, private const uint4* w) {          \
    type##2 upper_left = sums[0].lo, upper_right = sums[0].hi;                                       \
    type##2 lower_left = sums[1].lo, lower_right = sums[1].hi;                                       \
    MATRIX_INSTRUCTION(type, instruction, kind, upper_left, lower_left, x[0].lo, x[1].lo, w[0].lo)   \
    MATRIX_INSTRUCTION(type, instruction, kind, upper_right, lower_right, x[0].lo, x[1].lo, w[1].lo) \
    MATRIX_INSTRUCTION(type, instruction, kind, upper_left, lower_left, x[0].hi, x[1].hi, w[0].hi)   \
    MATRIX_INSTRUCTION(type, instruction, kind, upper_right, lower_right, x[0].hi, x[1].hi, w[1].hi) \
    sums[0] = (type##4)(upper_left, upper_right);                                                    \
    sums[1] = (type##4)(lower_left, lower_right);                                                    \
  }
MULTIPLY_MATRICES(float, multiply_half_matrices, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "+f")
MULTIPLY_MATRICES(int, multiply_byte_matrices, "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", "+r")

// Each word of a warp is a matrix of 8 x 8 halves, with a row in every four lanes.
INLINE uint transpose_word(uint word) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
  return word;
}

INLINE uint4 transpose_halves(uint4 words) {
  return (uint4)(transpose_word(words.s0), transpose_word(words.s1), transpose_word(words.s2),
                 transpose_word(words.s3));
}
#endif

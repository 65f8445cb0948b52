// Operations on whole stacks: float32, row-major, with a multiple of 64 columns.

// One block per row copied. moves: each row's place in source and in target.
extern "C" __global__ void copy_rows(const float4* source, float4* target, const int2* moves,
                                     int columns) {
  const int2 move = moves[blockIdx.x];
  const size_t quads = columns / 4;
  for (int at = threadIdx.x; at < quads; at += blockDim.x)
    target[move.y * quads + at] = source[move.x * quads + at];
}

// One warp per 8 x 8 square of a fit's Gram matrix, on or below the diagonal. Past the fit's rank
// the squares hold zeros. The order of summation does not depend on the batch.
extern "C" __global__ __launch_bounds__(256) void grams(const float4* __restrict__ stack,
                                                        const int* starts, float* out, int columns,
                                                        int width) {
  const int fit = blockIdx.y, first = starts[fit], rank = starts[fit + 1] - first;
  const int lane = threadIdx.x % 32, quads = columns / 4;
  int top = 0, left = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 8;
  while (left > top) top += 8, left -= top;
  if (top >= rank) return;
  stack += (size_t)first * quads;

  float sums[64] = {};
  for (int at = lane; at < quads; at += 32) {
    float4 a[8], b[8];
#pragma unroll
    for (int i = 0; i < 8; i++) {
      a[i] = stack[min(top + i, rank - 1) * quads + at];
      b[i] = stack[min(left + i, rank - 1) * quads + at];
    }
#pragma unroll
    for (int cell = 0; cell < 64; cell++) {
      const float4 u = a[cell / 8], v = b[cell % 8];
      sums[cell] = sums[cell] + u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w;
    }
  }
  // Partners each keep half of their sums, until lane n has the totals of cells 2n and 2n + 1.
#pragma unroll
  for (int round = 0; round < 5; round++) {
    const int half = 32 >> round;
    const bool upper = lane & half / 2;
#pragma unroll
    for (int cell = 0; cell < 32; cell++)
      if (cell < half) {
        const float low = sums[cell], high = sums[cell + half];
        sums[cell] = (upper ? high : low) + __shfl_xor_sync(~0u, upper ? low : high, half / 2);
      }
  }
  out += (size_t)fit * width * width;
#pragma unroll
  for (int cell = 0; cell < 2; cell++) {
    const int row = top + lane / 4, column = left + lane % 4 * 2 + cell;
    if (column <= row)
      out[row * width + column] = out[column * width + row] = row < rank ? sums[cell] : 0;
  }
}

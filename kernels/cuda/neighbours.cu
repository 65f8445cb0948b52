// The largest entries of each row of a table of products; kernels/neighbours.py is the contract.
// Macro: PRODUCT_BITS from there.
constexpr int THREADS = 256;

// No two keys of a row are equal: of equal products, the first gene's is the largest.
__device__ inline long long key_of(float product, int gene, int genes) {
  return product > 0 ? (long long)product * genes + (genes - 1 - gene) : -1;
}

// One block a row. chosen is rows x count x (gene, product), in no order, and starts as zeros.
extern "C" __global__ __launch_bounds__(THREADS) void choose(const float* products, int genes,
                                                             int count, int2* chosen) {
  const float* row = products + (size_t)blockIdx.x * genes;
  __shared__ int total;
  // Bisect for a key that exactly `count` reach, or find that fewer are positive.
  long long low = 0, high = (long long)genes << PRODUCT_BITS;
  for (long long middle = 0; low < high; middle = (low + high + 1) / 2) {
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    int reaching = 0;
    for (int gene = threadIdx.x; gene < genes; gene += THREADS)
      reaching += key_of(row[gene], gene, genes) >= middle;
    for (int step = 16; step; step /= 2) reaching += __shfl_xor_sync(~0u, reaching, step);
    if (threadIdx.x % 32 == 0) atomicAdd(&total, reaching);
    __syncthreads();
    if (total >= count) low = middle;
    if (total <= count) high = middle - 1;
    __syncthreads();
  }
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  for (int gene = threadIdx.x; gene < genes; gene += THREADS)
    if (key_of(row[gene], gene, genes) >= low)
      chosen[(size_t)blockIdx.x * count + atomicAdd(&total, 1)] = make_int2(gene, (int)row[gene]);
}

// Correlations of all pairs of genes; kernels/pairs.py is the contract.
// Macros: TILE, TALLY_BINS and SCORE_BINS from there; GAPS=1 if any band has missing values;
// CENTRED=0 to subtract no means; DEEP, unless 0, the samples from which tensor cores take over.
//
// z is bands x samples x TILE: each gene centred and of unit length, NaN where a value is missing
// and throughout a gene that is absent or constant. Experiment k has the samples from firsts[k]
// and the float64 values from starts[k]; rows[k][gene] is the gene's row there, or -1.
typedef unsigned long long u64;

// Only on the A100, H100 and B200 do three TF32 products cost less than one in float32.
#define TENSOR (DEEP && !GAPS && (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000))

constexpr int THREADS = 256, STAGE = 32;
// A thread has ROWS x 4 pairs. Gaps take six sums a pair, which leaves registers for fewer rows.
constexpr int ROWS = GAPS ? 4 : 8, HEIGHT = 16 * ROWS, WIDTH = 64;
constexpr int PARTS = TILE / HEIGHT * (TILE / WIDTH);  // blocks to a tile
constexpr int EMPTY = 0, COMPLETE = 1, GAPPY = 2;      // what a band is like in an experiment
constexpr float ROUNDING = 5.9604645e-8f;              // 2^-24

__device__ inline float infinite() { return __int_as_float(0x7f800000); }
__device__ inline float undefined() { return __int_as_float(0x7fc00000); }

// One thread a gene, one block a band of an experiment. present is bands x experiments x TILE.
extern "C" __global__ __launch_bounds__(TILE) void standardise(
    const double* values, const long long* starts, const int* firsts, const int* rows, int genes,
    float* z, float* present, int* state) {
  const int band = blockIdx.x, k = blockIdx.y, experiments = gridDim.y;
  const int gene = band * TILE + threadIdx.x, samples = firsts[k + 1] - firsts[k];
  const int row = gene < genes ? rows[(size_t)k * genes + gene] : -1;
  const double* x = values + starts[k] + (size_t)max(row, 0) * samples;
  double origin = 0, span = 0, total = 0, squares = 0;
  int count = 0;
  for (int s = 0; s < samples && row >= 0; s++) {
    if (isnan(x[s])) continue;
    if (count++ == 0 && CENTRED) origin = x[s];  // differences from it are exact for nearly constant genes
    span = fmax(span, fabs(x[s] - origin));
  }
  for (int s = 0; s < samples && span > 0; s++) {
    const double shifted = (x[s] - origin) / span;
    if (!isnan(shifted)) total += shifted, squares += shifted * shifted;
  }
  const double mean = CENTRED ? total / count : 0, scale = 1 / sqrt(squares - total * mean);
  float* to = z + ((size_t)band * firsts[experiments] + firsts[k]) * TILE + threadIdx.x;
  for (int s = 0; s < samples; s++)
    to[(size_t)s * TILE] = span > 0 ? (float)(((x[s] - origin) / span - mean) * scale) : undefined();
  present[((size_t)band * experiments + k) * TILE + threadIdx.x] = row >= 0;
  if (span > 0) atomicMax(&state[k * gridDim.x + band], count == samples ? COMPLETE : GAPPY);
}

// The HEIGHT x WIDTH part of a tile that a block works on, and this thread's corner in it.
struct Part {
  int band_a, band_b, a0, b0, a, b;
  __device__ Part(const int2* tiles, int index)
      : band_a(tiles[index / PARTS].x), band_b(tiles[index / PARTS].y),
        a0(index % PARTS / (TILE / WIDTH) * HEIGHT), b0(index % (TILE / WIDTH) * WIDTH),
        // Tensor cores fix which thread gets which pair: a warp has 32 x 32 of them.
        a(TENSOR ? threadIdx.x / 64 * 32 + threadIdx.x % 4 * ROWS : threadIdx.x / 16 * ROWS),
        b(TENSOR ? threadIdx.x % 64 / 4 * 4 : threadIdx.x % 16 * 4) {}
  __device__ int i(int row) const { return band_a * TILE + a0 + a + row; }
  __device__ int j(int column) const { return band_b * TILE + b0 + b + column; }
};

template <int N> __device__ __forceinline__ void load(const float* from, float (&to)[N]) {
#pragma unroll
  for (int at = 0; at < N; at += 4) {
    const float4 v = *reinterpret_cast<const float4*>(from + at);
    to[at] = v.x, to[at + 1] = v.y, to[at + 2] = v.z, to[at + 3] = v.w;
  }
}

// Some samples of a part's genes: those of its rows, then those of its columns.
struct __align__(16) Stage {
  // For tensor cores neighbouring threads read different samples: padding keeps their banks apart.
  float value[STAGE][HEIGHT + WIDTH + 8 * TENSOR], seen[GAPS ? STAGE : 1][HEIGHT + WIDTH];

  template <bool MASKED>
  __device__ __forceinline__ void fill(const float* za, const float* zb, int depth) {
    constexpr int QUADS = (HEIGHT + WIDTH) / 4;
    __syncthreads();
    for (int e = threadIdx.x; e < depth * QUADS; e += THREADS) {
      const int s = e / QUADS, g = e % QUADS * 4;
      float4 v = *reinterpret_cast<const float4*>((g < HEIGHT ? za + g : zb + g - HEIGHT) + s * TILE);
      if (MASKED) {
        const float4 has = make_float4(v.x == v.x, v.y == v.y, v.z == v.z, v.w == v.w);
        v = make_float4(has.x ? v.x : 0, has.y ? v.y : 0, has.z ? v.z : 0, has.w ? v.w : 0);
        *reinterpret_cast<float4*>(&seen[s][g]) = has;
      }
      *reinterpret_cast<float4*>(&value[s][g]) = v;
    }
    __syncthreads();
  }
};

#if TENSOR
#ifdef __CUDACC_RTC__
// A warp's d += a b, of 16 x 8 by 8 x 8. With g = lane / 4 and t = lane % 4, a thread holds
// a[g][t], a[g + 8][t], a[g][t + 4], a[g + 8][t + 4]; b[t][g], b[t + 4][g]; and
// d[g][2t], d[g][2t + 1], d[g + 8][2t], d[g + 8][2t + 1].
__device__ __forceinline__ void mma_tf32(float (&d)[4], int a0, int a1, int a2, int a3, int b0, int b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}
#endif

// Four genes in samples s and s + 4 of a stage. Each value is the sum of two TF32 numbers.
struct Split {
  int high[2][4], low[2][4];
  __device__ __forceinline__ Split(const Stage& stage, int s, int gene, int depth) {
    constexpr int TF32 = ~0x1fff;
#pragma unroll
    for (int half = 0; half < 2; half++) {
      float v[4] = {};
      if (s + 4 * half < depth) load(&stage.value[s + 4 * half][gene], v);
#pragma unroll
      for (int g = 0; g < 4; g++) {
        high[half][g] = __float_as_int(v[g]) & TF32;
        low[half][g] = __float_as_int(v[g] - __int_as_float(high[half][g])) & TF32;
      }
    }
  }
};

// Adds a stage's products to this thread's. Splitting loses 48 roundings in all, and a tensor core,
// which truncates, 20 if it starts from 0. Each eight samples then add one: see `rounding`.
static_assert(48 + 4 * 20 + DEEP / 8 <= DEEP, "the slack must cover tensor cores four times worse");
__device__ __forceinline__ void add_on_tensor_cores(const Stage& stage, const Part& part, int depth,
                                                    float (&xy)[ROWS][4]) {
  for (int first = 0; first < depth; first += 8) {
    const int s = first + threadIdx.x % 4;
    const Split x(stage, s, part.a / 32 * 32 + part.b % 32, depth), y(stage, s, HEIGHT + part.b, depth);
#pragma unroll
    for (int a = 0; a < 4; a++)
#pragma unroll
      for (int b = 0; b < 4; b += 2) {
        float d[4] = {};
        const auto add = [&](const int (&u)[2][4], const int (&v)[2][4]) {
          mma_tf32(d, v[0][b], v[0][b + 1], v[1][b], v[1][b + 1], u[0][a], u[1][a]);
        };
        add(x.low, y.high), add(x.high, y.low), add(x.high, y.high);
        xy[a][b] += d[0], xy[a + 4][b] += d[1], xy[a][b + 1] += d[2], xy[a + 4][b + 1] += d[3];
      }
  }
}
#endif

// Calls visit(row, column, r, slack, shared samples) for this thread's pairs. r is NaN if a
// gene is absent or constant. Where r may be undefined, it is 0 and the slack infinite.
template <bool MASKED, class Visit>
__device__ __forceinline__ void correlate(Stage& stage, const Part& part, const float* za,
                                          const float* zb, int samples, Visit visit) {
  float xy[ROWS][4] = {}, sx[ROWS][4] = {}, sy[ROWS][4] = {};
  float xx[ROWS][4] = {}, yy[ROWS][4] = {}, n[ROWS][4] = {};
  for (int first = 0; first < samples; first += STAGE) {
    const int depth = min(STAGE, samples - first);
    stage.fill<MASKED>(za + (size_t)first * TILE, zb + (size_t)first * TILE, depth);
#if TENSOR
    if (samples >= DEEP) {
      add_on_tensor_cores(stage, part, depth, xy);
      continue;
    }
#endif
#pragma unroll(MASKED ? 1 : 4)
    for (int s = 0; s < depth; s++) {
      float x[ROWS], y[4], has_x[ROWS], has_y[4];
      load(&stage.value[s][part.a], x), load(&stage.value[s][HEIGHT + part.b], y);
      if (MASKED) load(&stage.seen[s][part.a], has_x), load(&stage.seen[s][HEIGHT + part.b], has_y);
#pragma unroll
      for (int a = 0; a < ROWS; a++)
#pragma unroll
        for (int b = 0; b < 4; b++) {
          xy[a][b] += x[a] * y[b];
          if (MASKED) {
            if (CENTRED) sx[a][b] += x[a] * has_y[b], sy[a][b] += y[b] * has_x[a];
            xx[a][b] += x[a] * x[a] * has_y[b], yy[a][b] += y[b] * y[b] * has_x[a];
            n[a][b] += has_x[a] * has_y[b];
          }
        }
    }
  }
  // A product of unit vectors rounds once a sample, and once for each input and threshold.
  const float rounding = (samples + 5) * ROUNDING;
#pragma unroll
  for (int a = 0; a < ROWS; a++)
#pragma unroll
    for (int b = 0; b < 4; b++) {
      if (!MASKED) {
        visit(a, b, xy[a][b], 1.01f * rounding, samples);
        continue;
      }
      const float m = n[a][b], x_size = m * xx[a][b], y_size = m * yy[a][b];
      const float x_spread = x_size - sx[a][b] * sx[a][b], y_spread = y_size - sy[a][b] * sy[a][b];
      const float inverse = rsqrtf(x_spread * y_spread);
      // Each spread has lost size / spread times the rounding to cancellation.
      const float error = 3.3f * rounding * (x_size * y_spread + y_size * x_spread) * inverse * inverse;
      const bool sound = fminf(x_spread, y_spread) > 1e-12f && error < 0.05f;
      const float r = (m * xy[a][b] - sx[a][b] * sy[a][b]) * inverse;
      visit(a, b, sound ? r : 0.f, sound ? error : infinite(), (int)m);
    }
}

// One experiment of a part, by the cheapest way that its two bands allow.
template <class Visit>
__device__ __forceinline__ void for_each_pair(Stage& stage, const Part& part, const float* z,
                                              int all_samples, int samples, const int* state,
                                              Visit visit) {
  const int state_a = state[part.band_a], state_b = state[part.band_b];
  if (min(state_a, state_b) == EMPTY) return;
  const float* za = z + (size_t)part.band_a * all_samples * TILE + part.a0;
  const float* zb = z + (size_t)part.band_b * all_samples * TILE + part.b0;
  if (GAPS && max(state_a, state_b) == GAPPY) correlate<GAPS>(stage, part, za, zb, samples, visit);
  else correlate<false>(stage, part, za, zb, samples, visit);
}

// Bit 4 * row + column of `chosen` lists that pair of this thread's.
__device__ __forceinline__ void list(const Part& part, unsigned chosen, u64* found, int2* listed,
                                     int room) {
  if (!chosen) return;
  for (u64 at = atomicAdd(found, (u64)__popc(chosen)); chosen; chosen &= chosen - 1, at++) {
    const int bit = __ffs(chosen) - 1;
    if (at < (u64)room) listed[at] = make_int2(part.i(bit / 4), part.j(bit % 4));
  }
}

// Blocks share out the parts. totals = {listed, tested, above, histogram...}.
extern "C" __global__ __launch_bounds__(THREADS, GAPS || TENSOR ? 2 : 3) void tally(
    const float* __restrict__ z, int samples, const int* __restrict__ state,
    const int2* __restrict__ tiles, int tile_count, const float4* __restrict__ bracket, u64* totals,
    int2* listed, int room) {
  // Pairs that miss fewer samples than this are counted in shared memory first.
  constexpr int NEAR = GAPS ? 24 : 1;
  __shared__ Stage stage;
  __shared__ unsigned near[NEAR * TALLY_BINS], sums[2];
  u64* histogram = totals + 3;
  for (int e = threadIdx.x; e < NEAR * TALLY_BINS; e += THREADS) near[e] = 0;
  if (threadIdx.x < 2) sums[threadIdx.x] = 0;
  __syncthreads();
  unsigned tested = 0, above = 0;
  for (int index = blockIdx.x; index < tile_count * PARTS; index += gridDim.x) {
    const Part part(tiles, index);
    const int lead = part.j(0) - part.i(0);
    unsigned chosen = 0;
    for_each_pair(stage, part, z, samples, samples, state,
                  [&](int a, int b, float r, float slack, int n) {
      const float4 bounds = __ldg(&bracket[n]);  // floor, low, high, scale
      const float strength = a - b < lead ? fabsf(r) : undefined();
      const bool over = strength - slack > bounds.z;
      tested += !isnan(strength + bounds.z), above += over;
      if (over || !(strength + slack >= bounds.x)) return;
      const float distance = bounds.y - (strength + slack), squared = distance * bounds.w;
      if (distance <= 0) {
        chosen |= 1u << (4 * a + b);
        return;
      }
      const int cell = min((int)(squared * rsqrtf(squared)), TALLY_BINS - 1);
      if (samples - n < NEAR) atomicAdd(&near[(samples - n) * TALLY_BINS + cell], 1u);
      else atomicAdd(&histogram[(size_t)n * TALLY_BINS + cell], 1ull);
    });
    list(part, chosen, totals, listed, room);
  }
  atomicAdd(&sums[0], tested), atomicAdd(&sums[1], above);
  __syncthreads();
  if (threadIdx.x < 2) atomicAdd(&totals[1 + threadIdx.x], (u64)sums[threadIdx.x]);
  for (int e = threadIdx.x; e < NEAR * TALLY_BINS; e += THREADS)
    if (near[e])
      atomicAdd(&histogram[(size_t)(samples - e / TALLY_BINS) * TALLY_BINS + e % TALLY_BINS], (u64)near[e]);
}

// One block a part, through all experiments. totals = {listed, histogram...}.
extern "C" __global__ __launch_bounds__(THREADS, GAPS ? 1 : 2) void screen(
    const float* __restrict__ z, const int* __restrict__ firsts, const int* __restrict__ state,
    const float* __restrict__ present, int experiments, int bands, const int2* __restrict__ tiles,
    const float* __restrict__ critical, const float* __restrict__ weights, int sign,
    int min_held, int min_hits, float min_score, u64* totals, int* best, int2* listed, int room) {
  constexpr int CELLS = 2 * (SCORE_BINS + 1);
  __shared__ Stage stage;
  __shared__ unsigned histogram[CELLS];
  for (int e = threadIdx.x; e < CELLS; e += THREADS) histogram[e] = 0;
  __syncthreads();
  const Part part(tiles, blockIdx.x);
  float gained[ROWS][4] = {};
  unsigned hits[ROWS][2] = {};  // 16 bits a pair
  const int keep = sign ? -1 : 0x7fffffff, flip = sign < 0 ? ~0x7fffffff : 0;  // r to sign * r or |r|
  for (int k = 0; k < experiments; k++) {
    const float weight = weights[k], *least = critical + firsts[k] + k;
    for_each_pair(stage, part, z + (size_t)firsts[k] * TILE, firsts[experiments],
                  firsts[k + 1] - firsts[k], state + k * bands,
                  [&](int a, int b, float r, float slack, int n) {
      const float threshold = __ldg(&least[n]), strength = __int_as_float((__float_as_int(r) & keep) ^ flip);
      if (strength >= threshold - slack) {
        // Doubt is an infinite vote, which outlasts the sum.
        gained[a][b] += strength > threshold + slack ? weight : infinite();
        hits[a][b / 2] += 1u << (b % 2 * 16);
      }
    });
  }

  float possible[ROWS][4] = {};
  unsigned held[ROWS][2] = {};
  for (int k = 0; k < experiments; k++) {
    float has_a[ROWS], has_b[4];
    load(present + ((size_t)part.band_a * experiments + k) * TILE + part.a0 + part.a, has_a);
    load(present + ((size_t)part.band_b * experiments + k) * TILE + part.b0 + part.b, has_b);
#pragma unroll
    for (int a = 0; a < ROWS; a++)
#pragma unroll
      for (int b = 0; b < 4; b++) {
        possible[a][b] += has_a[a] * (has_b[b] * weights[k]);
        if (b % 2) held[a][b / 2] += (has_a[a] > 0) * ((has_b[b - 1] > 0) + (has_b[b] > 0) * 65536u);
      }
  }

  const float rounding = (2 * experiments + 8) * ROUNDING;
  unsigned chosen = 0;
  int best_a[ROWS] = {}, best_b[4] = {};
#pragma unroll
  for (int a = 0; a < ROWS; a++)
#pragma unroll
    for (int b = 0; b < 4; b++) {
      if (part.i(a) >= part.j(b) || (int)(held[a][b / 2] >> (b % 2 * 16) & 0xffff) < min_held) continue;
      const float score = fminf(gained[a][b] / fmaxf(possible[a][b], 1e-30f), 2.f);
      const float most = score * (1 + rounding);
      const int cell = (int)ceilf(score * (1 - rounding) * SCORE_BINS);
      const bool supported = (int)(hits[a][b / 2] >> (b % 2 * 16) & 0xffff) >= min_hits;
      if (score == 2 || fminf(most, 1.f) * SCORE_BINS > cell || (supported && most > min_score)) {
        chosen |= 1u << (4 * a + b);
        continue;
      }
      atomicAdd(&histogram[supported * (SCORE_BINS + 1) + cell], 1u);
      if (supported) best_a[a] = max(best_a[a], cell), best_b[b] = max(best_b[b], cell);
    }
  list(part, chosen, totals, listed, room);
#pragma unroll
  for (int a = 0; a < ROWS; a++)
    if (best_a[a] && best_a[a] > best[part.i(a)]) atomicMax(&best[part.i(a)], best_a[a]);
#pragma unroll
  for (int b = 0; b < 4; b++)
    if (best_b[b] && best_b[b] > best[part.j(b)]) atomicMax(&best[part.j(b)], best_b[b]);
  __syncthreads();
  for (int e = threadIdx.x; e < CELLS; e += THREADS)
    if (histogram[e]) atomicAdd(&totals[1 + e], (u64)histogram[e]);
}

// Float64 r of two rows over their n shared samples; NaN if one is constant there.
__device__ double correlation(const double* x, const double* y, int samples, int& n) {
  int first = 0;
  while (first < samples && (isnan(x[first]) || isnan(y[first]))) first++;
  double x_scale = 1, y_scale = 1;
  for (int attempt = 0;; attempt++) {
    double x_sum = 0, y_sum = 0, xx = 0, yy = 0, xy = 0;
    n = 0;
    for (int s = first; s < samples; s++) {
      // Measuring from a shared value leaves little to cancel, and a constant gene exactly zero.
      const double dx = (CENTRED ? x[s] - x[first] : x[s]) * x_scale;
      const double dy = (CENTRED ? y[s] - y[first] : y[s]) * y_scale;
      if (isnan(dx) || isnan(dy)) continue;
      if (CENTRED) x_sum += dx, y_sum += dy;
      n++, xx += dx * dx, yy += dy * dy, xy += dx * dy;
    }
    if (attempt || (fmin(xx, yy) > 1e-200 && fmax(xx, yy) < 1e200))
      return (n * xy - x_sum * y_sum) / (sqrt(n * xx - x_sum * x_sum) * sqrt(n * yy - y_sum * y_sum));
    // The squares may have left float64's range: scale by a power of two and try again.
    x_scale = xx <= 1e-200 ? 0x1p600 : xx >= 1e200 ? 0x1p-600 : 1;
    y_scale = yy <= 1e-200 ? 0x1p600 : yy >= 1e200 ? 0x1p-600 : 1;
  }
}

// One thread a pair.
extern "C" __global__ void correlations(const double* values, const int* rows, int samples,
                                        const int2* pairs, int count, double* r, int* shared) {
  const int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= count) return;
  int n;
  r[p] = correlation(values + (size_t)rows[pairs[p].x] * samples,
                     values + (size_t)rows[pairs[p].y] * samples, samples, n);
  shared[p] = n;
}

// One thread a pair, which adds up the weights in the experiments' order, as the CPU does.
extern "C" __global__ void support(const double* values, const long long* starts, const int* firsts,
                                   const int* rows, int experiments, int genes,
                                   const double* critical, const double* weights, int sign,
                                   const int2* pairs, int count, int* tallies, double* sums) {
  const size_t p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= (size_t)count) return;
  int held = 0, positive = 0, negative = 0, n;
  double gained = 0, possible = 0;
  for (int k = 0; k < experiments; k++) {
    const int x = rows[(size_t)k * genes + pairs[p].x], y = rows[(size_t)k * genes + pairs[p].y];
    if (x < 0 || y < 0) continue;
    const size_t samples = firsts[k + 1] - firsts[k];
    const double r = correlation(values + starts[k] + x * samples, values + starts[k] + y * samples, samples, n);
    const double least = critical[firsts[k] + k + n];
    held++, positive += r >= least, negative += -r >= least, possible += weights[k];
    if ((sign ? sign * r : fabs(r)) >= least) gained += weights[k];
  }
  tallies[3 * p] = held, tallies[3 * p + 1] = positive, tallies[3 * p + 2] = negative;
  sums[2 * p] = gained, sums[2 * p + 1] = possible;
}

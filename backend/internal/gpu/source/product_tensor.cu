// The product of float16 matrices on NVIDIA's tensor cores, with sums in float32. It is CUDA only.
// Eight warps, 2 by 4, make a square of 128; each has 4 by 4 fragments of 16 by 8.

#define TILE 128
#define DEPTH 32
#define CHUNKS (TILE * DEPTH / 8 / GROUP) // of 8 elements, that a work-item fetches of a slab
#define SLAB (TILE * (DEPTH + 8))

// fetch_chunk returns count elements, which may be at any place, and zeros after them.
FUNCTION uint4 fetch_chunk(const ushort *p, int count) {
  if (count >= 8 && (size_t)p % 16 == 0) return *(const uint4 *)p;
  Uint64 low = 0, high = 0;
  ROLLED for (int e = min(count, 8) - 1; e >= 0; e--) {
    high = high << 16 | low >> 48;
    low = low << 16 | p[e];
  }
  return make_uint4(low, low >> 32, high, high >> 32);
}

// A Factor is a tile's rows of a, or its columns of b, called lines here. A slab
// keeps them as memory does, where neighbours lie either along k or across it.
template <bool ALONG_K> struct Factor {
  enum { WIDTH = ALONG_K ? DEPTH : TILE, PITCH = WIDTH + 8 }; // eight rows of 16 bytes then lie in different banks

  const ushort *corner; // line 0 at k = 0
  int lines, step;      // those inside the matrix; the step that is not 1
  uint4 next[CHUNKS];

  static __device__ int row(int chunk) { return (chunk * GROUP + LANE) / (WIDTH / 8); }
  static __device__ int column() { return LANE % (WIDTH / 8) * 8; }

  __device__ __forceinline__ void fetch(int first, int end) {
    UNROLLED for (int i = 0; i < CHUNKS; i++) {
      int outer = ALONG_K ? row(i) : first + row(i), inner = ALONG_K ? first + column() : column();
      int count = outer < (ALONG_K ? lines : end) ? (ALONG_K ? end : lines) - inner : 0;
      next[i] = fetch_chunk(corner + (Int64)outer * step + inner, count);
    }
  }

  __device__ __forceinline__ void stash(ushort *slab) {
    UNROLLED for (int i = 0; i < CHUNKS; i++) *(uint4 *)(slab + row(i) * PITCH + column()) = next[i];
  }

  // fragments reads 32 lines by 8 of k. In register i, lane 4g+t gets line 8i+g at k+2t and k+2t+1.
  static __device__ __forceinline__ void fragments(uint *r, const ushort *slab, int line, int k) {
    int lane = LANE % 32;
    if (ALONG_K) {
      uint at = __cvta_generic_to_shared(slab + (line + lane) * PITCH + k);
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(at) : "memory");
    } else {
      uint at = __cvta_generic_to_shared(slab + (k + lane % 8) * PITCH + line + lane / 8 * 8);
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(at) : "memory");
    }
  }
};

// Lane 4g+t has the sums of columns 2t and 2t+1, in row g and then in row g+8.
FUNCTION void add_product(float *sums, const uint *a, uint b) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(a[0]), "r"(a[1]), "r"(b));
}

FUNCTION int warp_top() { return LANE / 128 * 64; }
FUNCTION int warp_left() { return LANE / 32 % 4 * 32; }

// accumulate multiplies one pair of slabs while the next pair arrives, so it needs one barrier a turn.
template <bool A_ALONG_K, bool B_ALONG_K>
FUNCTION void accumulate(float (&sums)[4][4][4], ushort *slabs, const Product &p, const Tile &t, Memory a, Memory b) {
  Factor<A_ALONG_K> rows = {(const ushort *)a + t.place.at[0] + t.top * p.a_row, p.m - t.top, A_ALONG_K ? p.a_row : p.a_depth.step};
  Factor<B_ALONG_K> columns = {(const ushort *)b + t.place.at[1] + t.left * p.b_column, p.n - t.left, B_ALONG_K ? p.b_column : p.b_depth};
  int filling = 0;
  ROLLED for (int first = t.first; first < t.end + DEPTH; first += DEPTH, filling ^= 2 * SLAB) {
    rows.fetch(first, t.end);
    columns.fetch(first, t.end);
    if (first > t.first) {
      const ushort *full = slabs + (filling ^ 2 * SLAB);
      UNROLLED for (int k = 0; k < DEPTH; k += 8) {
        uint u[8], v[4];
        rows.fragments(u, full, warp_top(), k);
        rows.fragments(u + 4, full, warp_top() + 32, k);
        columns.fragments(v, full + SLAB, warp_left(), k);
        UNROLLED for (int i = 0; i < 16; i++) add_product(sums[i / 4][i % 4], u + i / 4 * 2, v[i % 4]);
      }
    }
    rows.stash(slabs + filling);
    columns.stash(slabs + filling + SLAB);
    BARRIER();
  }
}

// Two groups must fit the registers of a multiprocessor, so that one computes while the other waits.
extern "C" __global__ void __launch_bounds__(GROUP, 2) multiply(PRODUCT_SPANS, Product p) {
  SHARED ushort slabs[4 * SLAB];
  OPEN_PRODUCT;
  Tile t = tile_of(p);
  float sums[4][4][4] = {};
  if (p.a_depth.step == 1 && p.b_depth == 1) accumulate<true, true>(sums, slabs, p, t, a, b);
  else if (p.a_depth.step == 1) accumulate<true, false>(sums, slabs, p, t, a, b);
  else if (p.b_depth == 1) accumulate<false, true>(sums, slabs, p, t, a, b);
  else accumulate<false, false>(sums, slabs, p, t, a, b);

  // The sums leave through local memory, 16 rows of each warp at a time, so that neighbours write neighbours.
  const int lane = LANE % 32, pitch = 40;
  float *stage = (float *)slabs + LANE / 32 * 16 * pitch;
  UNROLLED for (int i = 0; i < 4; i++) {
    UNROLLED for (int e = 0; e < 8; e++) {
      const float *pair = sums[i][e / 2] + e % 2 * 2;
      *(float2 *)(stage + (lane / 4 + e % 2 * 8) * pitch + e / 2 * 8 + lane % 4 * 2) = make_float2(pair[0], pair[1]);
    }
    BARRIER();
    ROLLED for (int row = 0; row < 16; row++) {
      emit(p, t, bias, residual, c, t.top + warp_top() + i * 16 + row, t.left + warp_left() + lane, stage[row * pitch + lane]);
    }
    BARRIER();
  }
}

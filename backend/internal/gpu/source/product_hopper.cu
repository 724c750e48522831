// The product for compute capability 9.0. A group stays for many tiles. Its last warp fills a ring of SLOTS
// with slabs of both factors, and runs ahead into the next tile while the others finish one. Those are
// TEAMS of four warps, each of which multiplies BLOCKS of 64 rows by COLUMNS.
//
// With one plane the factors are float16. With three they are the bfloat16 parts of float32, the largest first.

#define ROWS (64 * BLOCKS * TEAMS)
#define DEPTH 64
#define WARPS (4 * TEAMS)
#define A_BYTES (ROWS * DEPTH * 2)
#define SLOT_BYTES ((ROWS + COLUMNS) * DEPTH * 2)

// Shared memory is the slots, a stage for each warp, and two barriers for each slot.
#define STAGES_AT (SLOTS * SLOT_BYTES)
#define BARRIERS_AT (STAGES_AT + WARPS * STAGE_FLOATS * 4)
extern __shared__ __align__(1024) char dynamic[];

struct Slot {
  int index;
  uint lap; // its parity

  __device__ __forceinline__ uint slabs() const { return shared_address(dynamic) + index * SLOT_BYTES; }
  __device__ __forceinline__ uint full() const { return shared_address(dynamic) + BARRIERS_AT + index * 16; }
  __device__ __forceinline__ uint empty() const { return full() + 8; }
  __device__ __forceinline__ Slot next() const { return index + 1 < SLOTS ? Slot{index + 1, lap} : Slot{0, lap ^ 1}; }
  __device__ __forceinline__ void release() const {
    if (WARP_LANE == 0) arrive_at(empty());
  }
};

FUNCTION void fill_slot(Slot slot, const TensorProduct &q, const TensorMap &a, const TensorMap &b, const Tile &t, Corner corner, int plane, int k) {
  const Product &p = q.product;
  uint columns = slot.slabs() + A_BYTES;
  int matrix = plane * q.b_matrices + t.place.at[1];
  wait_at(slot.empty(), slot.lap ^ 1);
  expect_bytes(slot.full(), SLOT_BYTES);
  copy_box(slot.slabs(), a, slot.full(), k, t.top, plane * q.a_matrices + t.place.at[0]);
  if (q.implicit) {
    int i = k, channel = peel(&i, q.tap_depth), j = peel(&i, p.window.columns.taps);
    corner.image += matrix * q.images;
    copy_patches(columns, b, slot.full(), channel, corner, i * p.window.rows.dilation, j * p.window.columns.dilation);
  } else if (p.b_depth == 1) {
    copy_box(columns, b, slot.full(), k, t.left, matrix);
  } else {
    UNROLLED for (int j = 0; j < COLUMNS; j += 64) copy_box(columns + j * DEPTH * 2, b, slot.full(), t.left + j, k, matrix);
  }
}

FUNCTION void produce(const TensorProduct &q, const TensorMap &a, const TensorMap &b) {
  Slide rows = q.product.window.rows, columns = q.product.window.columns;
  Slot slot = {0, 0};
  ROLLED for (int index = GROUP_ID; index < q.tiles; index += gridDim.x) {
    Tile t = tile_at(q.product, index);
    Corner corner = {t.left};
    corner.column = peel(&corner.image, columns.out) * columns.stride.value - columns.before;
    corner.row = peel(&corner.image, rows.out) * rows.stride.value - rows.before;
    ROLLED for (int k = t.first; k < t.end; k += DEPTH) {
      ROLLED for (int plane = PLANES - 1; plane >= 0; plane--, slot = slot.next()) fill_slot(slot, q, a, b, t, corner, plane, k);
    }
  }
}

typedef float Sums[BLOCKS][COLUMNS / 2];

// start_slabs multiplies the a of one slot by the b of another.
template <bool B_ALONG_K> FUNCTION void start_slabs(Sums &sums, Slot of_a, Slot of_b, int team, bool adds) {
  const int row_bytes = DEPTH * 2;
  Uint64 a = describe(of_a.slabs() + team * BLOCKS * 64 * row_bytes), b = describe(of_b.slabs() + A_BYTES);
  UNROLLED for (int k = 0; k < DEPTH; k += 16) {
    UNROLLED for (int i = 0; i < BLOCKS; i++) {
      start_product<B_ALONG_K>(sums[i], a + (i * 64 * row_bytes + 2 * k) / 16, b + k * (B_ALONG_K ? 2 : row_bytes) / 16, adds || k > 0);
    }
  }
}

template <bool B_ALONG_K> FUNCTION void accumulate(Sums &sums, Slot &slot, int team, int depth) {
  Slot previous = slot;
  pin(sums);
  ROLLED for (int k = 0; k < depth; k += DEPTH) {
    wait_at(slot.full(), slot.lap);
    begin_products();
    start_slabs<B_ALONG_K>(sums, slot, slot, team, k > 0);
    commit_products();
    wait_for_products<1>();
    if (k > 0) previous.release();
    previous = slot;
    slot = slot.next();
  }
  wait_for_products<0>();
  pin(sums);
  previous.release();
}

// accumulate_planes adds the six largest products of parts; the other three are below 2⁻²¹ of a term. Tensor cores
// round toward zero, so each slab starts afresh with its smallest products, and joins the sums by a rounded addition.
FUNCTION void accumulate_planes(Sums &sums, Slot &slot, int team, int depth) {
  Sums slab = {};
  UNROLLED for (int i = 0; i < BLOCKS * COLUMNS / 2; i++) sums[i / (COLUMNS / 2)][i % (COLUMNS / 2)] = 0;
  ROLLED for (int k = 0; k < depth; k += DEPTH) {
    Slot low = slot, middle = low.next(), high = middle.next();
    slot = high.next();
    wait_at(low.full(), low.lap);
    wait_at(middle.full(), middle.lap);
    wait_at(high.full(), high.lap);
    pin(slab);
    begin_products();
    start_slabs<true>(slab, low, high, team, false);
    start_slabs<true>(slab, high, low, team, true);
    commit_products();
    start_slabs<true>(slab, middle, middle, team, true);
    start_slabs<true>(slab, middle, high, team, true);
    start_slabs<true>(slab, high, middle, team, true);
    commit_products();
    wait_for_products<1>();
    low.release();
    start_slabs<true>(slab, high, high, team, true);
    commit_products();
    wait_for_products<1>();
    middle.release();
    wait_for_products<0>();
    pin(slab);
    high.release();
    UNROLLED for (int i = 0; i < BLOCKS * COLUMNS / 2; i++) sums[i / (COLUMNS / 2)][i % (COLUMNS / 2)] += slab[i / (COLUMNS / 2)][i % (COLUMNS / 2)];
  }
}

// prefetch_terms calls for a warp's bias and residual, so that they are near when its sums are done.
FUNCTION void prefetch_terms(const Product &p, const Sink &s, int top, int left) {
  int size = p.narrow_c ? 2 : 4, line = 128 / size, end = min(left + COLUMNS, p.n);
  if (s.bias && p.bias_column && left + WARP_LANE * line < end) {
    asm volatile("prefetch.global.L1 [%0];" : : "l"(s.bias + (size_t)(s.bias_at + left + WARP_LANE * line) * size));
  }
  ROLLED for (int row = top + LANE % 16; s.residual && row < min(top + 64 * BLOCKS, p.m); row += 64) {
    ROLLED for (int column = left + WARP_LANE / 16 * line; column < end; column += 2 * line) {
      asm volatile("prefetch.global.L2 [%0];" : : "l"(s.residual + (size_t)(s.at + row * p.c_row + along(p.c_column, column)) * size));
    }
  }
}

FUNCTION void consume(const TensorProduct &q, int warp, Memory bias, Memory residual, Memory c) {
  const Product &p = q.product;
  float *stage = (float *)(dynamic + STAGES_AT) + warp * STAGE_FLOATS;
  Slot slot = {0, 0};
  ROLLED for (int index = GROUP_ID; index < q.tiles; index += gridDim.x) {
    Tile t = tile_at(p, index);
    Sink sink = sink_of(p, t, bias, residual, c);
    int team = warp / 4, top = t.top + team * BLOCKS * 64 + warp % 4 * 16;
    prefetch_terms(p, sink, top, t.left);
    Sums sums = {};
    if (PLANES > 1) accumulate_planes(sums, slot, team, t.end - t.first);
    else if (p.b_depth == 1) accumulate<true>(sums, slot, team, t.end - t.first);
    else accumulate<false>(sums, slot, team, t.end - t.first);
    drain(sums, q, sink, stage, top, 64, t.left);
  }
}

extern "C" __global__ void __launch_bounds__(GROUP, RESIDENT)
multiply(PRODUCT_SPANS, const TensorProduct q, const __grid_constant__ TensorMap a_map, const __grid_constant__ TensorMap b_map) {
  OPEN(bias); OPEN(residual); OPEN(c);
  int warp = __shfl_sync(~0u, WARP, 0); // so the compiler knows that it is uniform
  if (LANE < SLOTS) {
    Slot slot = {LANE, 0};
    init_barrier(slot.full(), 1);
    init_barrier(slot.empty(), WARPS);
    asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory");
  }
  BARRIER();
  if (warp < WARPS) consume(q, warp, bias, residual, c);
  else if (WARP_LANE == 0) produce(q, a_map, b_map);
}

// What the products on tensor cores share: the order of tiles, and the way from a warp's sums to c.

// Both factors are lists of dense matrices of 16-bit elements, whose rows are aligned to 16 bytes.
// The batch of the product gives the number of a matrix in each list.
typedef struct {
  Product product;
  int tiles;                  // of all parts of all batches
  int a_matrices, b_matrices; // in each plane
  int a_size, b_size;         // of a matrix, in elements
  int implicit, images;       // b is images with their channels last, whose patches are read where they lie
  Divisor tap_depth;          // the k of each tap is then the channels, rounded up
  int quads;                  // four neighbouring columns are neighbours in c, and aligned if c is
} TensorProduct;

// tile_at goes through bands of rows, so that the tiles in flight share their factors in the cache.
FUNCTION Tile tile_at(const Product &p, int index) {
  const int band = 16;
  Tile t;
  int area = p.down.value * p.across.value, within = (uint)index % area;
  int first = (uint)within / (band * p.across.value) * band, height = min(band, p.down.value - first);
  within -= first * p.across.value;
  t.top = (first + (uint)within % height) * p.tile_rows;
  t.left = (uint)within / height * p.tile_columns;
  t.layer = (uint)index / area;
  int batch = t.layer;
  t.first = peel(&batch, p.parts) * p.part_depth;
  t.end = t.first + min(p.part_depth, p.k - t.first);
  t.place = locate(p.batch, batch);
  return t;
}

// A Sink is where a tile's sums go.
struct Sink {
  Memory bias, residual, c;
  int at, bias_at;
};

FUNCTION Sink sink_of(const Product &p, const Tile &t, Memory bias, Memory residual, Memory c) {
  return {bias, residual, c, p.parts.value > 1 ? t.layer * p.m * p.n : t.place.at[2], t.place.at[3]};
}

// Sums leave in patches of 16 by 32, through a stage in shared memory, so that neighbours write neighbours.
#define STAGE_PITCH 40
#define STAGE_FLOATS (16 * STAGE_PITCH)

template <int RUN, bool NARROW> FUNCTION void read_run(float *v, Memory x, int i) {
  if (RUN == 1) v[0] = load(x, NARROW, i);
  else unpack4(v, NARROW ? load_half4((ushort *)x + i) : *(float4 *)((float *)x + i));
}

template <int RUN, bool NARROW> FUNCTION void write_run(Memory x, int i, const float *v) {
  if (RUN == 1) store(x, NARROW, i, v[0]);
  else if (NARROW) *(uint2 *)((ushort *)x + i) = make_uint2(round_pair(v[0], v[1]), round_pair(v[2], v[3]));
  else *(float4 *)((float *)x + i) = make_float4(v[0], v[1], v[2], v[3]);
}

// activate_all has the common curves inline, since a call for each sum would cost more than a short product.
FUNCTION void activate_all(Activation a, float (&v)[16]) {
  if (a.kind == GELU) {
    UNROLLED for (int e = 0; e < 16; e++) v[e] = gelu(v[e]);
  } else if (a.kind == SWISH) {
    UNROLLED for (int e = 0; e < 16; e++) v[e] = swish(a.alpha, v[e]);
  } else if (a.kind == CLAMP) {
    UNROLLED for (int e = 0; e < 16; e++) v[e] = bound(v[e], a.alpha, a.beta);
  } else if (a.kind != NONE) {
    UNROLLED for (int e = 0; e < 16; e++) v[e] = curve(a.kind, a.alpha, a.beta, v[e]);
  }
}

// finish_patch gives each lane RUN neighbours in every RUN-th row. Rows beyond c read its last, so no load waits for a branch.
template <int RUN, bool NARROW> FUNCTION void finish_patch(const Product &p, const Sink &s, const float *stage, int top, int left) {
  int row = WARP_LANE / (32 / RUN), column = LANE % (32 / RUN) * RUN;
  stage += row * STAGE_PITCH + column;
  row += top, column += left;
  if (row >= p.m || column >= p.n) return;
  int last = p.m - 1 - row, at = s.at + row * p.c_row + along(p.c_column, column);
  float v[16], term[4];
  UNROLLED for (int i = 0; i < 16; i += RUN) {
    if (RUN == 1) v[i] = stage[i * STAGE_PITCH];
    else unpack4(v + i, *(const float4 *)(stage + i * STAGE_PITCH));
  }
  if (p.scale != 1.0f) {
    UNROLLED for (int e = 0; e < 16; e++) v[e] *= p.scale;
  }
  if (s.bias && p.bias_column) {
    read_run<RUN, NARROW>(term, s.bias, s.bias_at + column);
    UNROLLED for (int e = 0; e < 16; e++) v[e] += term[e % RUN];
  } else if (s.bias) {
    UNROLLED for (int e = 0; e < 16; e++) v[e] += load(s.bias, NARROW, s.bias_at + row + min(e / RUN * RUN, last));
  }
  if (s.residual) {
    UNROLLED for (int i = 0; i < 16; i += RUN) {
      read_run<RUN, NARROW>(term, s.residual, at + min(i, last) * p.c_row);
      UNROLLED for (int e = 0; e < RUN; e++) v[i + e] += term[e];
    }
  }
  activate_all(p.activation, v);
  UNROLLED for (int i = 0; i < 16; i += RUN) {
    if (i <= last) write_run<RUN, NARROW>(s.c, at + i * p.c_row, v + i);
  }
}

// The compiler would turn plain stores into an indexed array, which cannot lie in registers.
FUNCTION void stage_pair(uint at, const float *pair) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" : : "r"(at), "f"(pair[0]), "f"(pair[1]) : "memory");
}

// drain finishes a warp's sums: blocks of 16 rows, a step apart, each a row of fragments as tensor cores leave them.
template <int HEIGHT, int COUNT>
FUNCTION void drain(const float (&sums)[HEIGHT][COUNT], const TensorProduct &q, const Sink &s, float *stage, int top, int step, int left) {
  const Product &p = q.product;
  const int across = COUNT / 16;
  size_t addresses = (size_t)s.c | (size_t)s.residual | (p.bias_column ? (size_t)s.bias : 0);
  bool quads = q.quads && addresses % (p.narrow_c ? 8 : 16) == 0;
  uint own = shared_address(stage + WARP_LANE / 4 * STAGE_PITCH + LANE % 4 * 2);
  ROLLED for (int patch = 0; patch < HEIGHT * across; patch++) {
    int row = top + patch / across * step, column = left + patch % across * 32;
    if (row >= p.m || column >= p.n) continue;
    UNROLLED for (int i = 0; i < HEIGHT * across; i++) {
      if (i != patch) continue;
      UNROLLED for (int e = 0; e < 8; e++) stage_pair(own + 4 * (e % 2 * 8 * STAGE_PITCH + e / 2 * 8), sums[i / across] + i % across * 16 + 2 * e);
    }
    __syncwarp();
    // Three planes give float32, and one gives that only as parts.
    if (PLANES == 1 && p.narrow_c) {
      if (quads) finish_patch<4, true>(p, s, stage, row, column);
      else finish_patch<1, true>(p, s, stage, row, column);
    } else {
      if (quads) finish_patch<4, false>(p, s, stage, row, column);
      else finish_patch<1, false>(p, s, stage, row, column);
    }
    __syncwarp();
  }
}

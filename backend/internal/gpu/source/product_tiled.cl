// The product for GPUs. A group of 16 by 16 makes a square of TILE, each work-item
// one or four squares of 4 by 4, from slabs of a and b in local memory.

#define DEPTH 16
#define OWN (TILE / 16)
#define FETCHES (TILE * DEPTH / GROUP)
#define PITCH (TILE + 4) // spreads a column over the banks, and keeps rows aligned

// A Share is the elements of a slab that a work-item fetches. Neighbouring
// work-items take neighbours in memory, whether those lie along k or across it.
typedef struct {
  int i, k, i_step, k_step;
} Share;

FUNCTION Share share_of(bool along_k) {
  Share s;
  s.i = along_k ? LANE / DEPTH : LANE % TILE, s.i_step = along_k ? GROUP / DEPTH : 0;
  s.k = along_k ? LANE % DEPTH : LANE / TILE, s.k_step = along_k ? 0 : GROUP / TILE;
  return s;
}

FUNCTION void stash(LOCAL float *slab, Share s, int narrow, const int *bits) {
  UNROLLED for (int e = 0; e < FETCHES; e++) slab[(s.k + e * s.k_step) * PITCH + s.i + e * s.i_step] = widen(narrow, bits[e]);
}

// owned returns the place in the tile of the i-th row or column of a work-item.
FUNCTION int owned(int item, int i) { return i / 4 * 64 + item * 4 + i % 4; }

KERNEL multiply(PRODUCT_SPANS, Product p) {
  SHARED float a_slab[DEPTH * PITCH];
  SHARED float b_slab[DEPTH * PITCH];
  OPEN_PRODUCT;
  Tile t = tile_of(p);
  Share of_a = share_of(FORM == PLAIN ? p.a_depth.step == 1 : true);
  Share of_b = share_of(FORM == PLAIN ? p.b_column != 1 : FORM == PATCHES_TRANSPOSED);
  int down = LANE / 16, across = LANE % 16;
  float sums[OWN][OWN];
  UNROLLED for (int i = 0; i < OWN * OWN; i++) sums[i / OWN][i % OWN] = 0;

  // Each turn fetches the next slabs, and multiplies the last ones while they arrive.
  for (int first = t.first; first < t.end + DEPTH; first += DEPTH) {
    int next_a[FETCHES], next_b[FETCHES];
    UNROLLED for (int e = 0; e < FETCHES; e++) {
      int row = t.top + of_a.i + e * of_a.i_step, k = first + of_a.k + e * of_a.k_step;
      next_a[e] = row < p.m && k < t.end ? fetch(a, p.narrow_a, t.place.at[0] + a_index(p, row, k)) : 0;
    }
    UNROLLED for (int e = 0; e < FETCHES; e++) {
      int column = t.left + of_b.i + e * of_b.i_step, k = first + of_b.k + e * of_b.k_step;
      int at = column < p.n && k < t.end ? b_index(p, k, column) : -1;
      next_b[e] = at >= 0 ? fetch(b, p.narrow_b, t.place.at[1] + at) : 0;
    }
    if (first > t.first) {
      _Pragma("unroll 4") for (int k = 0; k < DEPTH; k++) {
        float u[OWN], v[OWN];
        UNROLLED for (int i = 0; i < OWN; i += 4) {
          unpack4(u + i, *(LOCAL float4 *)(a_slab + k * PITCH + owned(down, i)));
          unpack4(v + i, *(LOCAL float4 *)(b_slab + k * PITCH + owned(across, i)));
        }
        UNROLLED for (int i = 0; i < OWN * OWN; i++) sums[i / OWN][i % OWN] += u[i / OWN] * v[i % OWN];
      }
    }
    BARRIER();
    stash(a_slab, of_a, p.narrow_a, next_a);
    stash(b_slab, of_b, p.narrow_b, next_b);
    BARRIER();
  }

  // The sums leave through local memory, a row from each work-item at a time, so that neighbours write neighbours.
  ROLLED for (int turn = 0; turn < OWN; turn++) {
    UNROLLED for (int j = 0; j < OWN; j += 4) {
      *(LOCAL float4 *)(a_slab + down * PITCH + owned(across, j)) = FLOAT4(sums[0][j], sums[0][j + 1], sums[0][j + 2], sums[0][j + 3]);
    }
    UNROLLED for (int i = 0; i < (OWN - 1) * OWN; i++) sums[i / OWN][i % OWN] = sums[i / OWN + 1][i % OWN];
    BARRIER();
    ROLLED for (int item = LANE / TILE; item < 16; item += GROUP / TILE) {
      emit(p, t, bias, residual, c, t.top + owned(item, turn), t.left + LANE % TILE, a_slab[item * PITCH + LANE % TILE]);
    }
    BARRIER();
  }
}

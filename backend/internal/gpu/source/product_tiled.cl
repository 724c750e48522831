// The product for GPUs. A group of 16 by 16 makes a square of TILE, each work-item
// one or four squares of 4 by 4, from slabs of a and b in local memory.

#define DEPTH 16
#define OWN (TILE / 16)
#define FETCHES (TILE * DEPTH / GROUP)
#define PITCH (TILE + 4) // spreads a column over the banks, and keeps rows aligned

// A slab is DEPTH rows of TILE. It is fetched in one of two ways, in which neighbouring
// work-items take neighbours in memory, whether those lie along k or across it.

// A plain matrix is fetched four neighbours at a time, from its element at start on. It has size rows or columns.
FUNCTION void fetch_quads(uint *bits, Memory x, int narrow, int start, int i_step, int k_step, int size, int depth, bool along_k) {
  int i = along_k ? LANE / 4 : LANE % 16 * 4, k = along_k ? LANE % 4 * 4 : LANE / 16;
  UNROLLED for (int e = 0; e < FETCHES; e += 4, i += 64) {
    int count = along_k ? (i < size ? depth - k : 0) : (k < depth ? size - i : 0);
    fetch4(bits + e, x, narrow, start + i * i_step + k * k_step, along_k ? k_step : i_step, count);
  }
}

FUNCTION void stash_quads(LOCAL float *slab, int narrow, const uint *bits, bool along_k) {
  UNROLLED for (int e = 0; e < FETCHES; e += 4, slab += 64) {
    float v[4];
    widen4(v, narrow, bits + e);
    if (along_k) {
      UNROLLED for (int k = 0; k < 4; k++) slab[(LANE % 4 * 4 + k) * PITCH + LANE / 4] = v[k];
    } else {
      *(LOCAL float4 *)(slab + LANE / 16 * PITCH + LANE % 16 * 4) = FLOAT4(v[0], v[1], v[2], v[3]);
    }
  }
}

// Any other is fetched one element at a time, of which these give the e-th.
FUNCTION int single_i(int e, bool along_k) { return along_k ? LANE / DEPTH + e * (GROUP / DEPTH) : LANE % TILE; }
FUNCTION int single_k(int e, bool along_k) { return along_k ? LANE % DEPTH : LANE / TILE + e * (GROUP / TILE); }

FUNCTION void stash_singles(LOCAL float *slab, int narrow, const uint *bits, bool along_k) {
  UNROLLED for (int e = 0; e < FETCHES; e++) slab[single_k(e, along_k) * PITCH + single_i(e, along_k)] = widen(narrow, bits[e]);
}

// owned returns the place in the tile of the i-th row or column of a work-item.
FUNCTION int owned(int item, int i) { return i / 4 * 64 + item * 4 + i % 4; }

PAIRED_KERNEL multiply(PRODUCT_SPANS, Product p) {
  SHARED float a_slab[DEPTH * PITCH];
  SHARED float b_slab[DEPTH * PITCH];
  OPEN_PRODUCT;
  Tile t = tile_of(p);
  bool a_along_k = FORM == PLAIN ? p.a_depth.step == 1 : true, b_along_k = FORM == PLAIN ? p.b_column != 1 : FORM == PATCHES_TRANSPOSED;
  int down = LANE / 16, across = LANE % 16;
  float sums[OWN][OWN];
  UNROLLED for (int i = 0; i < OWN * OWN; i++) sums[i / OWN][i % OWN] = 0;

  // Each turn fetches the next slabs, and multiplies the last ones while they arrive.
  for (int first = t.first; first < t.end + DEPTH; first += DEPTH) {
    uint next_a[FETCHES], next_b[FETCHES];
    if (FORM <= PATCHES) {
      fetch_quads(next_a, a, p.narrow_a, t.place.at[0] + a_index(p, t.top, first), p.a_row, p.a_depth.step, p.m - t.top, t.end - first, a_along_k);
    } else {
      UNROLLED for (int e = 0; e < FETCHES; e++) {
        int row = t.top + single_i(e, true), k = first + single_k(e, true), at = t.place.at[0] + a_index(p, row, k);
        next_a[e] = fetch(a, p.narrow_a, row < p.m && k < t.end ? at : -1);
      }
    }
    if (FORM == PLAIN) {
      fetch_quads(next_b, b, p.narrow_b, t.place.at[1] + b_index(p, first, t.left), p.b_column, p.b_depth, p.n - t.left, t.end - first, b_along_k);
    } else {
      UNROLLED for (int e = 0; e < FETCHES; e++) {
        int column = t.left + single_i(e, b_along_k), k = first + single_k(e, b_along_k), at = b_index(p, k, column);
        next_b[e] = fetch(b, p.narrow_b, ((column < p.n) & (k < t.end) & (at >= 0)) ? t.place.at[1] + at : -1);
      }
    }
    if (first > t.first) {
      DEEPLY_UNROLLED for (int k = 0; k < DEPTH; k++) {
        float u[OWN], v[OWN];
        UNROLLED for (int i = 0; i < OWN; i += 4) {
          unpack4(u + i, *(LOCAL float4 *)(a_slab + k * PITCH + owned(down, i)));
          unpack4(v + i, *(LOCAL float4 *)(b_slab + k * PITCH + owned(across, i)));
        }
        UNROLLED for (int i = 0; i < OWN * OWN; i++) sums[i / OWN][i % OWN] += u[i / OWN] * v[i % OWN];
      }
    }
    BARRIER();
    if (FORM <= PATCHES) stash_quads(a_slab, p.narrow_a, next_a, a_along_k);
    else stash_singles(a_slab, p.narrow_a, next_a, true);
    if (FORM == PLAIN) stash_quads(b_slab, p.narrow_b, next_b, b_along_k);
    else stash_singles(b_slab, p.narrow_b, next_b, b_along_k);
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

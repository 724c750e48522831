// The product of float16 matrices by mma.sync, for any GPU with tensor cores. Four warps, 2 by 2, make a square of TILE.

#define DEPTH 32
#define STAGES (__CUDA_ARCH__ >= 800 ? 3 : 2)
#define SLAB (TILE * DEPTH)
#define COPIES (SLAB / 8 / GROUP)
#define SIDE (TILE / 2) // of a warp's square

// A slab keeps a factor as memory does, with neighbours along k or across it. Chunks of 16 bytes change
// places within each row, so that those of eight rows lie in different banks.
FUNCTION int along_k(int line, int k) { return line * DEPTH + (k ^ line / 2 % 4 * 8); }
FUNCTION int across_k(int line, int k) { return k * TILE + (line ^ k % 8 * 8); }

// A Share is the i-th chunk that a work-item copies to a slab.
template <bool ALONG_K> struct Share {
  int line, k, place;
  __device__ __forceinline__ Share(int i) {
    int chunk = i * GROUP + LANE;
    line = ALONG_K ? chunk / (DEPTH / 8) : chunk % (TILE / 8) * 8;
    k = ALONG_K ? chunk % (DEPTH / 8) * 8 : chunk / (TILE / 8);
    place = ALONG_K ? along_k(line, k) : across_k(line, k);
  }
};

// patch_index is where a chunk of a patch starts in images whose channels are last. It is negative in the padding.
FUNCTION int patch_index(const TensorProduct &q, int k, int column) {
  Slide rows = q.product.window.rows, columns = q.product.window.columns;
  int i = k, channel = peel(&i, q.tap_depth), j = peel(&i, columns.taps), pitch = q.product.b_column;
  int image = column, c = source(columns, peel(&image, columns.out), j), r = source(rows, peel(&image, rows.out), i);
  return (r | c) < 0 || channel >= pitch ? -1 : ((image * rows.in.value + r) * columns.in.value + c) * pitch + channel;
}

template <bool B_ALONG_K> struct Slabs {
  Copy rows[COPIES], columns[COPIES];

  __device__ __forceinline__ void start(ushort *slabs, const TensorProduct &q, const Tile &t, const ushort *a, const ushort *b, int first) {
    const Product &p = q.product;
    UNROLLED for (int i = 0; i < COPIES; i++) {
      Share<true> own(i);
      int row = t.top + own.line, k = first + own.k;
      bool inside = row < p.m && k < t.end;
      rows[i].start(slabs + own.place, a + (inside ? row * p.a_row + k : 0), inside);
    }
    UNROLLED for (int i = 0; i < COPIES; i++) {
      Share<B_ALONG_K> own(i);
      int column = t.left + own.line, k = first + own.k;
      int at = !B_ALONG_K ? k * p.b_depth + column : q.implicit ? patch_index(q, k, column) : column * p.b_column + k;
      bool inside = column < p.n && k < t.end && at >= 0;
      columns[i].start(slabs + SLAB + own.place, b + (inside ? at : 0), inside);
    }
  }

  __device__ __forceinline__ void land(ushort *slabs) {
    UNROLLED for (int i = 0; i < COPIES; i++) {
      rows[i].land(slabs + Share<true>(i).place);
      columns[i].land(slabs + SLAB + Share<B_ALONG_K>(i).place);
    }
    commit_copies();
  }
};

template <bool B_ALONG_K> FUNCTION void multiply_slabs(float (&sums)[SIDE / 16][SIDE / 2], const ushort *slabs) {
  int top = WARP / 2 * SIDE, left = WARP % 2 * SIDE, lane = WARP_LANE;
  UNROLLED for (int k = 0; k < DEPTH; k += 16) {
    uint u[SIDE / 16][4], v[SIDE / 16][4];
    UNROLLED for (int i = 0; i < SIDE / 16; i++) {
      load_fragments<false>(u[i], slabs + along_k(top + 16 * i + lane % 16, k + lane / 16 * 8));
      if (B_ALONG_K) load_fragments<false>(v[i], slabs + SLAB + along_k(left + 16 * i + lane / 16 * 8 + lane % 8, k + lane / 8 % 2 * 8));
      else load_fragments<true>(v[i], slabs + SLAB + across_k(left + 16 * i + lane / 16 * 8, k + lane % 16));
    }
    UNROLLED for (int i = 0; i < SIDE / 16; i++) {
      UNROLLED for (int j = 0; j < SIDE / 8; j++) add_product(sums[i] + 4 * j, u[i], v[j / 2] + j % 2 * 2);
    }
  }
}

// accumulate multiplies one pair of slabs while later ones arrive, so it needs one barrier a turn.
template <bool B_ALONG_K>
FUNCTION void accumulate(float (&sums)[SIDE / 16][SIDE / 2], ushort *slabs, const TensorProduct &q, const Tile &t, const ushort *a, const ushort *b) {
  const int ahead = (STAGES - 1) * DEPTH;
  Slabs<B_ALONG_K> next;
  int filling = 0;
  ROLLED for (int first = t.first; first < t.end + ahead; first += DEPTH) {
    int full = filling + 1 == STAGES ? 0 : filling + 1;
    next.start(slabs + filling * 2 * SLAB, q, t, a, b, first);
    if (first >= t.first + ahead) multiply_slabs<B_ALONG_K>(sums, slabs + full * 2 * SLAB);
    next.land(slabs + filling * 2 * SLAB);
    wait_for_copies<STAGES - 2>();
    BARRIER();
    filling = full;
  }
  wait_for_copies<0>();
  BARRIER();
}

PAIRED_KERNEL multiply(PRODUCT_SPANS, const TensorProduct q) {
  SHARED ushort slabs[STAGES * 2 * SLAB];
  OPEN_PRODUCT;
  Tile t = tile_at(q.product, GROUP_ID);
  const ushort *rows = (ushort *)a + t.place.at[0] * q.a_size, *columns = (ushort *)b + t.place.at[1] * q.b_size;
  float sums[SIDE / 16][SIDE / 2] = {};
  if (q.product.b_depth == 1) accumulate<true>(sums, slabs, q, t, rows, columns);
  else accumulate<false>(sums, slabs, q, t, rows, columns);
  float *stage = (float *)slabs + WARP * STAGE_FLOATS;
  drain(sums, q, sink_of(q.product, t, bias, residual, c), stage, t.top + WARP / 2 * SIDE, 16, t.left + WARP % 2 * SIDE);
}

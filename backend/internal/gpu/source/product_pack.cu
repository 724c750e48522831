// Packing gives tensor cores a factor that they cannot read where it lies: as dense rows along k, which end in zeros.
// float32 is cut into three planes of bfloat16, whose sum it is.

#define LINES 32
#define CHUNKS (GROUP / LINES) // of 8 elements, in a tile's line

// A Source is the matrices of a factor. A line is a row of a, or a column of b.
typedef struct {
  Line line, depth;
  int lines, length, pitch; // the last of what is written
  int step, matrices;
  int along_k, narrow;
  Divisor down, across; // tiles
} Source;

typedef struct {
  Product product; // only for the patches of b
  Source a, b;
  int a_groups, planes;
} Packing;

// element_index is negative in the padding.
template <bool PATCHED> FUNCTION int element_index(const Product &p, const Source &s, int line, int k) {
  return PATCHED ? b_index(p, k, line) : along(s.line, line) + along(s.depth, k);
}

// fetch_chunk gives the bits of eight elements, each in a word.
template <bool PATCHED, bool NARROW> FUNCTION void fetch_chunk(uint (&bits)[8], const Product &p, const Source &s, Memory x, int line, int k) {
  int count = line < s.lines ? s.length - k : 0;
  if (!PATCHED && s.depth.period.value == 1) {
    int step = s.depth.leap;
    x += (size_t)(count > 0 ? along(s.line, line) + k * step : 0) * (NARROW ? 2 : 4);
    if (!NARROW && step == 1 && count >= 8 && (size_t)x % 16 == 0) {
      *(uint4 *)bits = *(uint4 *)x;
      *(uint4 *)(bits + 4) = *(uint4 *)(x + 16);
    } else {
      UNROLLED for (int e = 0; e < 8; e++) bits[e] = fetch(x, NARROW, e < count ? e * step : -1);
    }
    return;
  }
  UNROLLED for (int e = 0; e < 8; e++) {
    int at = element_index<PATCHED>(p, s, line, k + e);
    bits[e] = fetch(x, NARROW, e < count ? at : -1);
  }
}

// split cuts a float's digits in three, all of its sign. An infinity or NaN goes to the last part, which meets only the
// first of the other factor, and leaves its sign in the first. So it meets no 0 that the factor itself does not have.
FUNCTION void split(uint *parts, float x) {
  const uint leading = 0xffff0000u;
  bool finite = fabsf(x) < INFINITY;
  float high = as_float(as_int(x) & leading), rest = x - high, middle = as_float(as_int(rest) & leading);
  parts[0] = as_int(finite ? high : copysignf(1.0f, x));
  parts[1] = as_int(finite ? middle : 0.0f);
  parts[2] = as_int(finite ? rest - middle : x == x ? x : NAN);
}

// A chunk passes through shared memory, so that both reads and writes are of neighbours.
template <bool PATCHED> FUNCTION void pack_tile(uint4 (*tile)[LINES][CHUNKS + 1], const Packing &p, const Source &s, int group, Memory x, Memory y) {
  int left = peel(&group, s.across) * CHUNKS * 8, top = peel(&group, s.down) * LINES;
  int line = s.along_k ? LANE / CHUNKS : LANE % LINES, chunk = s.along_k ? LANE % CHUNKS : LANE / LINES;
  __align__(16) uint bits[8];
  if (s.narrow) fetch_chunk<PATCHED, true>(bits, p.product, s, x + (size_t)group * s.step * 2, top + line, left + 8 * chunk);
  else fetch_chunk<PATCHED, false>(bits, p.product, s, x + (size_t)group * s.step * 4, top + line, left + 8 * chunk);
  if (p.planes == 1) {
    tile[0][line][chunk] = make_uint4(bits[0] | bits[1] << 16, bits[2] | bits[3] << 16, bits[4] | bits[5] << 16, bits[6] | bits[7] << 16);
  } else {
    uint parts[8][3], pairs[4];
    UNROLLED for (int e = 0; e < 8; e++) split(parts[e], widen(s.narrow, bits[e]));
    UNROLLED for (int plane = 0; plane < 3; plane++) {
      UNROLLED for (int e = 0; e < 4; e++) pairs[e] = __byte_perm(parts[2 * e][plane], parts[2 * e + 1][plane], 0x7632);
      tile[plane][line][chunk] = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
    }
  }
  BARRIER();
  line = LANE / CHUNKS, chunk = LANE % CHUNKS;
  if (top + line >= s.lines || left + 8 * chunk >= s.pitch) return;
  for (int plane = 0; plane < p.planes; plane++) {
    *(uint4 *)((ushort *)y + ((plane * s.matrices + group) * s.lines + top + line) * s.pitch + left + 8 * chunk) = tile[plane][line][chunk];
  }
}

KERNEL pack(SPAN(a), SPAN(b), SPAN(packed_a), SPAN(packed_b), const Packing p) {
  SHARED uint4 tile[3][LINES][CHUNKS + 1];
  OPEN(a); OPEN(b); OPEN(packed_a); OPEN(packed_b);
  if (GROUP_ID < p.a_groups) pack_tile<false>(tile, p, p.a, GROUP_ID, a, packed_a);
  else pack_tile<FORM != PLAIN>(tile, p, p.b, GROUP_ID - p.a_groups, b, packed_b);
}

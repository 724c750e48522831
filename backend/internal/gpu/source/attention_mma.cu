// Attention in float16 on tensor cores, by online softmax, for heads of up to HEAD elements. Each of four
// warps takes 16 rows through the keys, SIDE at a time. The values arrive while it finds the scores, and
// the next keys while it adds up the values.

#define SIDE 64
#define PITCH (HEAD + 8) // eight rows of 16 bytes then lie in different banks
#define ROW_CHUNKS (HEAD / 8)

// copy_chunk brings count elements, which may be at any place, and zeros after them.
FUNCTION void copy_chunk(ushort *to, const ushort *from, int count) {
  if (count >= 8 && (size_t)from % 16 == 0) {
    Copy copy;
    copy.start(to, from, true);
    copy.land(to);
  } else {
    *(uint4 *)to = make_uint4(0, 0, 0, 0);
    ROLLED for (int e = 0; e < min(count, 8); e++) to[e] = from[e];
  }
}

FUNCTION void copy_cached(ushort *slab, const Attending &p, const Cache &c, Memory past, Memory fresh, int batch, int head, int first_key) {
  int column = LANE % ROW_CHUNKS * 8;
  UNROLLED for (int i = 0; i < SIDE; i += GROUP / ROW_CHUNKS) {
    int row = i + LANE / ROW_CHUNKS, key = first_key + row;
    bool old = key < p.past;
    int start = old ? row_at(c.past, batch, head, key) : row_at(c.fresh, batch, head, key - p.past);
    copy_chunk(slab + row * PITCH + column, (ushort *)(old ? past : fresh) + start + column, key < p.keys ? c.size - column : 0);
  }
  commit_copies();
}

FUNCTION void await_slab() {
  wait_for_copies<0>();
  BARRIER();
}

// A work-item has two rows, 8 apart. Element e of a row of fragments is in this one of them, and in this column.
FUNCTION int row_of_element(int e) { return e / 2 % 2; }
FUNCTION int column_of_element(int e) { return e / 4 * 8 + LANE % 4 * 2 + e % 2; }

// quick_weight is weight, to 22 bits, for a peak that is not -Inf.
FUNCTION float quick_weight(float score, float peak) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"((score - peak) * 1.44269504f));
  return power;
}

KERNEL attend(ATTENTION_SPANS, Attending p) {
  SHARED ushort keys[SIDE * PITCH];
  SHARED ushort values[SIDE * PITCH];
  p.narrow = true; // it is, and the compiler can use that
  OPEN_ATTENTION;
  // Later rows see more keys, so they start first.
  int batch = GROUP_ID, top = (p.row_blocks.value - 1 - peel(&batch, p.row_blocks)) * SIDE;
  int head = peel(&batch, p.kv_heads), last = min(top + SIDE, p.rows) - 1, lane = WARP_LANE;
  int end = p.causal ? min(p.keys, p.past + quotient(last, p.sharing) + 1) : p.keys;
  int seen_by_all = p.causal ? min(p.keys, p.past + quotient(top, p.sharing) + 1) : p.keys;
  int own_row = top + WARP * 16 + lane / 4;
  Query own[2] = {query_at(p, batch, head, min(own_row, last)), query_at(p, batch, head, min(own_row + 8, last))};

  UNROLLED for (int i = 0; i < SIDE; i += GROUP / ROW_CHUNKS) {
    int row = i + LANE / ROW_CHUNKS, column = LANE % ROW_CHUNKS * 8;
    int start = row_of_query(p.q, query_at(p, batch, head, min(top + row, last)));
    copy_chunk(values + row * PITCH + column, (ushort *)q + start + column, p.k.size - column);
  }
  copy_cached(keys, p, p.k, past_k, k, batch, head, 0);
  await_slab();
  uint queries[HEAD / 16][4];
  UNROLLED for (int d = 0; d < HEAD / 16; d++) load_fragments<false>(queries[d], values + (WARP * 16 + lane % 16) * PITCH + 16 * d + lane / 16 * 8);

  float sums[HEAD / 2] = {}, totals[4] = {}, peaks[2] = {-INFINITY, -INFINITY};
  ROLLED for (int first_key = 0; first_key < end; first_key += SIDE) {
    await_slab();
    copy_cached(values, p, p.v, past_v, v, batch, head, first_key);
    float scores[SIDE / 2] = {};
    uint b[4];
    UNROLLED for (int d = 0; d < HEAD / 16; d++) {
      UNROLLED for (int j = 0; j < SIDE / 16; j++) {
        load_fragments<false>(b, keys + (16 * j + lane / 16 * 8 + lane % 8) * PITCH + 16 * d + lane / 8 % 2 * 8);
        add_product(scores + 8 * j, queries[d], b);
        add_product(scores + 8 * j + 4, queries[d], b + 2);
      }
    }

    if (p.softcap > 0 || first_key + SIDE > seen_by_all) {
      UNROLLED for (int e = 0; e < SIDE / 2; e++) scores[e] = score_of(p, mask, own[row_of_element(e)], first_key + column_of_element(e), scores[e]);
    } else if (mask) {
      UNROLLED for (int e = 0; e < SIDE / 2; e++) {
        scores[e] = masked(p, mask, own[row_of_element(e)], first_key + column_of_element(e), scores[e] * p.scale);
      }
    } else {
      UNROLLED for (int e = 0; e < SIDE / 2; e++) scores[e] *= p.scale;
    }
    float highest[2] = {peaks[0], peaks[1]}, shrink[2];
    UNROLLED for (int e = 0; e < SIDE / 2; e++) highest[row_of_element(e)] = fmaxf(highest[row_of_element(e)], scores[e]);
    UNROLLED for (int r = 0; r < 2; r++) {
      float peak = fmaxf(highest[r], __shfl_xor_sync(~0u, highest[r], 1));
      peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
      highest[r] = peak == -INFINITY ? 0.0f : peak;
      shrink[r] = quick_weight(peaks[r], highest[r]);
      peaks[r] = peak;
    }
    UNROLLED for (int e = 0; e < HEAD / 2; e++) sums[e] *= shrink[row_of_element(e)];
    UNROLLED for (int e = 0; e < 4; e++) totals[e] *= shrink[row_of_element(e)];
    uint weights[SIDE / 4];
    UNROLLED for (int e = 0; e < SIDE / 2; e += 2) {
      float peak = highest[row_of_element(e)];
      weights[e / 2] = round_pair(quick_weight(scores[e], peak), quick_weight(scores[e + 1], peak));
    }

    await_slab();
    if (first_key + SIDE < end) copy_cached(keys, p, p.k, past_k, k, batch, head, first_key + SIDE);
    UNROLLED for (int j = 0; j < SIDE / 16; j++) {
      // The totals are of the weights as they were rounded, so that equal values average to themselves.
      const uint ones[2] = {0x3c003c00, 0x3c003c00};
      add_product(totals, weights + 4 * j, ones);
      UNROLLED for (int d = 0; d < HEAD / 16; d++) {
        load_fragments<true>(b, values + (16 * j + lane % 16) * PITCH + 16 * d + lane / 16 * 8);
        add_product(sums + 8 * d, weights + 4 * j, b);
        add_product(sums + 8 * d + 4, weights + 4 * j, b + 2);
      }
    }
  }

  UNROLLED for (int r = 0; r < 2; r++) {
    if (own_row + 8 * r > last) break;
    ushort *row = (ushort *)y + row_of_query(p.y, own[r]);
    float total = totals[2 * r], share = 1.0f / total, otherwise = average(p, 0.0f, total);
    UNROLLED for (int e = 2 * r; e < HEAD / 2; e += 4) {
      int column = column_of_element(e);
      uint pair = total > 0 ? round_pair(sums[e] * share, sums[e + 1] * share) : round_pair(otherwise, otherwise);
      if (column + 1 < p.v.size && (size_t)row % 4 == 0) {
        *(uint *)(row + column) = pair;
      } else {
        if (column < p.v.size) row[column] = pair;
        if (column + 1 < p.v.size) row[column + 1] = pair >> 16;
      }
    }
  }
}

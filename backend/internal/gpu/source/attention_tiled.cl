// Attention for many queries, by online softmax. A group of 16 by 16 takes SIDE rows and SIDE
// columns of y through the keys, SIDE at a time; each work-item has a square of 4 by 4.

#define SIDE 64
#define DEPTH 16
#define PITCH (SIDE + 4)

// accumulate adds the product of two slabs of DEPTH rows to a work-item's square.
FUNCTION void accumulate(float *square, LOCAL float *left, LOCAL float *right) {
  DEEPLY_UNROLLED for (int d = 0; d < DEPTH; d++) {
    float a[4], b[4];
    unpack4(a, *(LOCAL float4 *)(left + d * PITCH + LANE / 16 * 4));
    unpack4(b, *(LOCAL float4 *)(right + d * PITCH + LANE % 16 * 4));
    UNROLLED for (int i = 0; i < 16; i++) square[i] += a[i / 4] * b[i % 4];
  }
}

// combine_rows combines a value for each of 4 rows among the 16 work-items that share them.
FUNCTION void combine_rows(float *values, LOCAL float *board, int how) {
  *(LOCAL float4 *)(board + LANE * 4) = FLOAT4(values[0], values[1], values[2], values[3]);
  BARRIER();
  UNROLLED for (int i = 0; i < 4; i++) values[i] = neutral(how);
  for (int j = 0; j < 16; j++) {
    float other[4];
    unpack4(other, *(LOCAL float4 *)(board + (LANE / 16 * 16 + j) * 4));
    UNROLLED for (int i = 0; i < 4; i++) values[i] = combine(how, values[i], other[i]);
  }
  BARRIER();
}

KERNEL attend_tiled(ATTENTION_SPANS, Attending p) {
  SHARED float left[DEPTH * PITCH];
  SHARED float right[DEPTH * PITCH];
  SHARED float weights[SIDE * PITCH]; // a row for each key
  OPEN_ATTENTION;
  int batch = GROUP_ID, first_column = peel(&batch, p.blocks) * SIDE, top = peel(&batch, p.row_blocks) * SIDE;
  int head = peel(&batch, p.kv_heads), last = min(top + SIDE, p.rows) - 1;
  int end = p.causal ? min(p.keys, p.past + quotient(last, p.sharing) + 1) : p.keys;
  int own_row = LANE / 16 * 4, own_column = LANE % 16 * 4;
  int fetched_row = LANE / 4, fetched_depth = LANE % 4 * 4;
  int q_start = row_of_query(p.q, query_at(p, batch, head, min(top + fetched_row, last)));
  float sums[16], peaks[4], totals[4];
  UNROLLED for (int i = 0; i < 16; i++) sums[i] = 0, peaks[i / 4] = -INFINITY, totals[i / 4] = 0;

  for (int first_key = 0; first_key < end; first_key += SIDE) {
    float scores[16], highest[4], a[4], b[4];
    UNROLLED for (int i = 0; i < 16; i++) scores[i] = 0;
    for (int d = 0; d < p.k.size; d += DEPTH) {
      load4(a, q, p.narrow, q_start + d + fetched_depth, 1, p.k.size - d - fetched_depth);
      load_cached(b, p, p.k, past_k, k, batch, head, first_key + fetched_row, d + fetched_depth);
      UNROLLED for (int e = 0; e < 4; e++) {
        left[(fetched_depth + e) * PITCH + fetched_row] = a[e];
        right[(fetched_depth + e) * PITCH + fetched_row] = b[e];
      }
      BARRIER();
      accumulate(scores, left, right);
      BARRIER();
    }

    UNROLLED for (int i = 0; i < 4; i++) {
      Query query = query_at(p, batch, head, min(top + own_row + i, last));
      highest[i] = peaks[i];
      UNROLLED for (int j = 0; j < 4; j++) {
        scores[i * 4 + j] = score_of(p, mask, query, first_key + own_column + j, scores[i * 4 + j]);
        highest[i] = fmax(highest[i], scores[i * 4 + j]);
      }
    }
    combine_rows(highest, left, MOST);
    UNROLLED for (int i = 0; i < 4; i++) {
      float shrink = weight(peaks[i], highest[i]);
      peaks[i] = highest[i], totals[i] *= shrink;
      UNROLLED for (int j = i * 4; j < i * 4 + 4; j++) sums[j] *= shrink, scores[j] = weight(scores[j], peaks[i]), totals[i] += scores[j];
    }
    UNROLLED for (int j = 0; j < 4; j++) {
      *(LOCAL float4 *)(weights + (own_column + j) * PITCH + own_row) = FLOAT4(scores[j], scores[4 + j], scores[8 + j], scores[12 + j]);
    }

    ROLLED for (int key = 0; key < SIDE; key += DEPTH) {
      load_cached(b, p, p.v, past_v, v, batch, head, first_key + key + LANE / 16, first_column + own_column);
      *(LOCAL float4 *)(right + LANE / 16 * PITCH + own_column) = FLOAT4(b[0], b[1], b[2], b[3]);
      BARRIER();
      accumulate(sums, weights + key * PITCH, right);
      BARRIER();
    }
  }

  combine_rows(totals, left, SUM);
  UNROLLED for (int i = 0; i < 4; i++) {
    UNROLLED for (int j = i * 4; j < i * 4 + 4; j++) sums[j] = average(p, sums[j], totals[i]);
    if (top + own_row + i <= last) {
      int column = first_column + own_column;
      store4(y, p.narrow, row_of_query(p.y, query_at(p, batch, head, top + own_row + i)) + column, p.v.size - column, sums + i * 4);
    }
  }
}

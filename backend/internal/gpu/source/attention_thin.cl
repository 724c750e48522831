// Attention for few queries, as in decoding. To fill the device, each row has a group for each GROUP
// keys, which leaves a record of its weighted values, its peak and its total for merge_blocks.

#define SLICES (GROUP / 16)

KERNEL attend_block(ATTENTION_SPANS, Attending p) {
  SHARED float board[GROUP];
  SHARED float partial[SLICES][64];
  OPEN_ATTENTION;
  int batch = GROUP_ID, first_key = peel(&batch, p.blocks) * GROUP, row = peel(&batch, p.row_blocks), head = peel(&batch, p.kv_heads);
  Query query = query_at(p, batch, head, row);
  GLOBAL float *record = (GLOBAL float *)y + GROUP_ID * (p.v.size + 2);
  float product = 0, a[4], b[4];
  for (int d = 0; d < p.k.size; d += 4) {
    load4(a, q, p.narrow, row_of_query(p.q, query) + d, 1, p.k.size - d);
    load_cached(b, p, p.k, past_k, k, batch, head, first_key + LANE, d);
    product += a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
  }
  Team all = {GROUP, 1};
  float score = score_of(p, mask, query, first_key + LANE, product), peak = combine_team(board, all, MOST, score);
  float own = weight(score, peak), total = combine_team(board, all, SUM, own);
  if (LANE == 0) record[p.v.size] = peak, record[p.v.size + 1] = total;
  board[LANE] = own;
  BARRIER();

  for (int first_column = 0; first_column < p.v.size; first_column += 64) {
    UNROLLED for (int e = 0; e < 4; e++) a[e] = 0;
    for (int key = LANE / 16; key < GROUP; key += SLICES) {
      if (board[key] == 0) continue;
      load_cached(b, p, p.v, past_v, v, batch, head, first_key + key, first_column + LANE % 16 * 4);
      UNROLLED for (int e = 0; e < 4; e++) a[e] += board[key] * b[e];
    }
    *(LOCAL float4 *)&partial[LANE / 16][LANE % 16 * 4] = FLOAT4(a[0], a[1], a[2], a[3]);
    BARRIER();
    if (LANE < min(64, p.v.size - first_column)) {
      float sum = 0;
      for (int s = 0; s < SLICES; s++) sum += partial[s][LANE];
      record[first_column + LANE] = sum;
    }
    BARRIER();
  }
}

KERNEL merge_blocks(SPAN(records), SPAN(y), Attending p) {
  OPEN(y);
  if (ITEM >= p.count) return;
  int size = p.v.size, column = ITEM % size, batch = ITEM / size;
  GLOBAL float *record = AT(float, records) + batch * p.blocks.value * (size + 2);
  int row = peel(&batch, p.row_blocks), head = peel(&batch, p.kv_heads);
  float peak = -INFINITY, sum = 0, total = 0;
  for (int block = 0; block < p.blocks.value; block++) peak = fmax(peak, record[block * (size + 2) + size]);
  for (int block = 0; block < p.blocks.value; block++, record += size + 2) {
    float shrink = weight(record[size], peak);
    sum += shrink * record[column], total += shrink * record[size + 1];
  }
  store(y, p.narrow, row_of_query(p.y, query_at(p, batch, head, row)) + column, average(p, sum, total));
}

typedef struct {
  Walk heads; // of x and the angles
  Divisor pairs;
  int count, size, turned, interleaved, shared_angle, narrow;
} Rotation;

// A work-item takes a pair, or two of the elements that stay. The last of those may be alone.
KERNEL rotate_pairs(SPAN(x), SPAN(cosines), SPAN(sines), SPAN(y), Rotation p) {
  OPEN(x); OPEN(cosines); OPEN(sines); OPEN(y);
  if (ITEM >= p.count) return;
  int head = ITEM, pair = peel(&head, p.pairs);
  Place place = locate(p.heads, head);
  int start = place.at[0], angles = place.at[1];
  if (2 * pair >= p.turned) {
    for (int i = 2 * pair; i < min(2 * pair + 2, p.size); i++) store(y, p.narrow, start + i, load(x, p.narrow, start + i));
    return;
  }
  int i = p.interleaved ? 2 * pair : pair, j = p.interleaved ? i + 1 : i + p.turned / 2;
  int first = angles + (p.shared_angle ? pair : i), second = angles + (p.shared_angle ? pair : j);
  float a = load(x, p.narrow, start + i), b = load(x, p.narrow, start + j);
  store(y, p.narrow, start + i, a * load(cosines, p.narrow, first) - b * load(sines, p.narrow, first));
  store(y, p.narrow, start + j, b * load(cosines, p.narrow, second) + a * load(sines, p.narrow, second));
}

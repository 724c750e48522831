// Heads says where each head's row at each position lies.
typedef struct {
  int batch, head, position;
} Heads;

FUNCTION int row_at(Heads h, int batch, int head, int position) { return batch * h.batch + head * h.head + position * h.position; }

// A Cache is the past keys or values and then the fresh ones, each read where it lies.
typedef struct {
  Heads past, fresh;
  int size;
} Cache;

typedef struct {
  Heads q, y, mask;
  int mask_key;
  Cache k, v;
  int past, keys;
  Divisor kv_heads, sharing; // so many heads of q share one of k
  int rows;                  // for one head of k: each query, in each head that shares it
  float scale, softcap;
  float replacing; // an element of the mask that is at most this takes the place of its score; NaN if none does
  int causal, masked_is_nan, clears_nan, narrow;
  Divisor row_blocks, blocks; // the latter of the columns of y if it is tiled, and otherwise of keys
  int count;
} Attending;

// A Query is one of the rows.
typedef struct {
  int batch, head, position;
} Query;

FUNCTION Query query_at(Attending p, int batch, int kv_head, int row) {
  Query q;
  q.batch = batch, q.head = kv_head * p.sharing.value + peel(&row, p.sharing), q.position = row;
  return q;
}

FUNCTION int row_of_query(Heads h, Query q) { return row_at(h, q.batch, q.head, q.position); }

// load_cached is load4 from an element of a key's row on. Beyond the row or the keys it gives zeros.
FUNCTION void load_cached(float *v, Attending p, Cache c, Memory past, Memory fresh, int batch, int head, int key, int first) {
  bool old = key < p.past;
  int start = old ? row_at(c.past, batch, head, key) : row_at(c.fresh, batch, head, key - p.past);
  load4(v, old ? past : fresh, p.narrow, start + first, 1, key < p.keys ? c.size - first : 0);
}

OUTLINED float capped(float score, float cap) { return cap * tanh(score / cap); }

FUNCTION float masked(Attending p, Memory mask, Query q, int key, float score) {
  float element = load(mask, p.narrow, row_of_query(p.mask, q) + key * p.mask_key);
  return element <= p.replacing ? element : score + element;
}

FUNCTION float score_of(Attending p, Memory mask, Query q, int key, float product) {
  if (key >= p.keys || (p.causal && key > p.past + q.position)) return -INFINITY;
  float score = product * p.scale;
  if (p.softcap > 0) score = capped(score, p.softcap);
  return mask ? masked(p, mask, q, key, score) : score;
}

// weight is 0, not NaN, while every score is -Inf.
FUNCTION float weight(float score, float peak) { return exp(score - (peak == -INFINITY ? 0.0f : peak)); }

FUNCTION float average(Attending p, float sum, float total) {
  if (total > 0) return sum / total;
  return !p.clears_nan && (p.masked_is_nan || total != total) ? NAN : 0.0f;
}

#define ATTENTION_SPANS SPAN(q), SPAN(k), SPAN(v), SPAN(mask), SPAN(past_k), SPAN(past_v), SPAN(y)
#define OPEN_ATTENTION OPEN(q); OPEN(k); OPEN(v); OPEN(mask); OPEN(past_k); OPEN(past_v); OPEN(y)

// Kernels in which a team takes each row. A team without one goes through an empty row, to meet the barriers.

typedef struct {
  Team team;
  Walk kept, reduced; // of x
  Divisor parts;      // into which each row is cut; y has a result for each
  int rows, width, part_width;
  int how, squares, roots;
  float divisor;
  int narrow_x, narrow_y;
} Reduction;

KERNEL reduce(SPAN(x), SPAN(y), Reduction p) {
  SHARED float board[GROUP];
  OPEN(x); OPEN(y);
  int group = GROUP_ID, part = peel(&group, p.parts), row = row_of(p.team, group), rank = rank_in(p.team);
  int first = part * p.part_width, end = row < p.rows ? first + min(p.part_width, p.width - first) : 0;
  int start = locate(p.kept, row).at[0];
  float result = neutral(p.how);
  for (int i = first + rank; i < end; i += p.team.size) {
    float v = load(x, p.narrow_x, start + (p.reduced.rank == 1 ? i * p.reduced.axes[0].step.at[0] : locate(p.reduced, i).at[0]));
    result = combine(p.how, result, p.squares ? v * v : v);
  }
  result = divide(combine_team(board, p.team, p.how, result), p.divisor);
  if (row < p.rows && rank == 0) store(y, p.narrow_y, row * p.parts.value + part, p.roots ? square_root(result) : result);
}

// Lines is the rows along one axis.
typedef struct {
  Team team;
  Divisor stride;
  int rows, width, narrow;
} Lines;

FUNCTION int line_start(Lines l, int row) {
  int inner = peel(&row, l.stride);
  return row * l.width * l.stride.value + inner;
}

#define ALONG(l) for (int i = rank_in(l.team); i < width; i += l.team.size)

typedef struct {
  Lines lines;
  int logarithm;
} Softmax;

KERNEL softmax(SPAN(x), SPAN(y), Softmax p) {
  SHARED float board[GROUP];
  OPEN(x); OPEN(y);
  Lines l = p.lines;
  int row = row_of(l.team, GROUP_ID), width = row < l.rows ? l.width : 0, start = width ? line_start(l, row) : 0;
  float peak = -INFINITY, total = 0;
  ALONG(l) peak = fmax(peak, load(x, l.narrow, start + i * l.stride.value));
  peak = combine_team(board, l.team, MOST, peak);
  ALONG(l) total += exp(load(x, l.narrow, start + i * l.stride.value) - peak);
  total = combine_team(board, l.team, SUM, total);
  float factor = p.logarithm ? log(total) : 1.0f / total;
  ALONG(l) {
    float v = load(x, l.narrow, start + i * l.stride.value) - peak;
    store(y, l.narrow, start + i * l.stride.value, p.logarithm ? v - factor : exp(v) * factor);
  }
}

typedef struct {
  Lines lines; // no wider than a float counts exactly
  int how, last;
} Extremum;

KERNEL find_extremum(SPAN(x), SPAN(y), Extremum p) {
  SHARED float board[GROUP];
  OPEN(x);
  Lines l = p.lines;
  int row = row_of(l.team, GROUP_ID), width = row < l.rows ? l.width : 0, start = width ? line_start(l, row) : 0;
  int among_equals = p.last ? MOST : LEAST;
  float best = neutral(p.how), index = neutral(among_equals);
  ALONG(l) best = combine(p.how, best, load(x, l.narrow, start + i * l.stride.value));
  best = combine_team(board, l.team, p.how, best);
  ALONG(l) {
    float v = load(x, l.narrow, start + i * l.stride.value);
    if (v == best || v != v) index = combine(among_equals, index, (float)i);
  }
  index = combine_team(board, l.team, among_equals, index);
  if (width && rank_in(l.team) == 0) AT(Int64, y)[row] = (Int64)index;
}

typedef struct {
  Lines lines;
  int centres;
  float epsilon;
  Divisor groups, pixels; // rows take turns through the scales, each of which serves so many elements
  int channels;           // in a row
  Activation activation;
} Normalization;

// load_sums is load4 of x plus the residual, if there is one.
FUNCTION void load_sums(float *v, Memory x, Memory residual, int narrow, int i, int count) {
  load4(v, x, narrow, i, 1, count);
  if (residual) {
    float other[4];
    load4(other, residual, narrow, i, 1, count);
    UNROLLED for (int e = 0; e < 4; e++) v[e] += other[e];
  }
}

// load_by_channel gives the scales or biases of count elements of a row, from i on.
FUNCTION void load_by_channel(float *v, Normalization p, Memory values, int first_channel, int i, int count) {
  if (p.pixels.value == 1) {
    load4(v, values, p.lines.narrow, first_channel + i, 1, count);
  } else {
    UNROLLED for (int e = 0; e < 4; e++) v[e] = e < count ? load(values, p.lines.narrow, first_channel + quotient(i + e, p.pixels)) : 0.0f;
  }
}

#define IN_FOURS(l) for (int i = 4 * rank_in(l.team); i < width; i += 4 * l.team.size)

KERNEL normalize_rows(SPAN(x), SPAN(scale), SPAN(bias), SPAN(residual), SPAN(y), SPAN(means), SPAN(factors), SPAN(sums), Normalization p) {
  SHARED float board[GROUP];
  OPEN(x); OPEN(scale); OPEN(bias); OPEN(residual); OPEN(y); OPEN(means); OPEN(factors); OPEN(sums);
  Lines l = p.lines;
  int row = row_of(l.team, GROUP_ID), width = row < l.rows ? l.width : 0, start = width ? row * width : 0;
  // The mean is kept as a distance from an origin near it, so that a large one costs no digits. The first
  // element only serves to find that origin: it may be an outlier, whose distances would round the others away.
  float v[4], w[4], mean = 0, squares = 0;
  load_sums(v, x, residual, l.narrow, start, p.centres && width);
  float origin = v[0];
  if (p.centres) {
    IN_FOURS(l) {
      load_sums(v, x, residual, l.narrow, start + i, width - i);
      UNROLLED for (int e = 0; e < 4; e++) mean += i + e < width ? v[e] - origin : 0.0f;
    }
  }
  origin += combine_team(board, l.team, SUM, mean) / l.width;
  mean = 0;
  IN_FOURS(l) {
    load_sums(v, x, residual, l.narrow, start + i, width - i);
    UNROLLED for (int e = 0; e < 4; e++) {
      float distance = i + e < width ? v[e] - origin : 0.0f;
      mean += distance;
      squares += distance * distance;
    }
  }
  mean = combine_team(board, l.team, SUM, p.centres ? mean : 0.0f) / l.width;
  float variance = larger(combine_team(board, l.team, SUM, squares) / l.width - mean * mean, 0.0f);
  float factor = divide(1.0f, square_root(variance + p.epsilon));
  int turn = row, first_channel = peel(&turn, p.groups) * p.channels;
  IN_FOURS(l) {
    load_sums(v, x, residual, l.narrow, start + i, width - i);
    if (sums) store4(sums, l.narrow, start + i, width - i, v);
    UNROLLED for (int e = 0; e < 4; e++) v[e] = (v[e] - origin - mean) * factor;
    if (scale) {
      load_by_channel(w, p, scale, first_channel, i, width - i);
      UNROLLED for (int e = 0; e < 4; e++) v[e] *= w[e];
    }
    if (bias) {
      load_by_channel(w, p, bias, first_channel, i, width - i);
      UNROLLED for (int e = 0; e < 4; e++) v[e] += w[e];
    }
    UNROLLED for (int e = 0; e < 4; e++) v[e] = activate(p.activation, v[e]);
    store4(y, l.narrow, start + i, width - i, v);
  }
  if (width && rank_in(l.team) == 0 && means) store(means, l.narrow, row, origin + mean);
  if (width && rank_in(l.team) == 0 && factors) store(factors, l.narrow, row, factor);
}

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

FUNCTION float load_sum(Memory x, Memory residual, int narrow, int i) {
  return residual ? load(x, narrow, i) + load(residual, narrow, i) : load(x, narrow, i);
}

KERNEL normalize_rows(SPAN(x), SPAN(scale), SPAN(bias), SPAN(residual), SPAN(y), SPAN(means), SPAN(factors), SPAN(sums), Normalization p) {
  SHARED float board[GROUP];
  OPEN(x); OPEN(scale); OPEN(bias); OPEN(residual); OPEN(y); OPEN(means); OPEN(factors); OPEN(sums);
  Lines l = p.lines;
  int row = row_of(l.team, GROUP_ID), width = row < l.rows ? l.width : 0, start = width ? row * width : 0;
  // The mean is kept as a distance from an origin near it, so that a large one costs no digits. The first
  // element only serves to find that origin: it may be an outlier, whose distances would round the others away.
  float origin = p.centres && width ? load_sum(x, residual, l.narrow, start) : 0.0f, mean = 0, squares = 0;
  if (p.centres) ALONG(l) mean += load_sum(x, residual, l.narrow, start + i) - origin;
  origin += combine_team(board, l.team, SUM, mean) / l.width;
  mean = 0;
  ALONG(l) {
    float distance = load_sum(x, residual, l.narrow, start + i) - origin;
    mean += distance;
    squares += distance * distance;
  }
  mean = combine_team(board, l.team, SUM, p.centres ? mean : 0.0f) / l.width;
  float variance = larger(combine_team(board, l.team, SUM, squares) / l.width - mean * mean, 0.0f);
  float factor = divide(1.0f, square_root(variance + p.epsilon));
  int turn = row, first_channel = peel(&turn, p.groups) * p.channels;
  ALONG(l) {
    int channel = first_channel + quotient(i, p.pixels);
    float sum = load_sum(x, residual, l.narrow, start + i), v = (sum - origin - mean) * factor;
    if (scale) v *= load(scale, l.narrow, channel);
    if (bias) v += load(bias, l.narrow, channel);
    store(y, l.narrow, start + i, activate(p.activation, v));
    if (sums) store(sums, l.narrow, start + i, sum);
  }
  if (width && rank_in(l.team) == 0 && means) store(means, l.narrow, row, origin + mean);
  if (width && rank_in(l.team) == 0 && factors) store(factors, l.narrow, row, factor);
}

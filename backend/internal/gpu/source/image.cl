// Kernels with a work-item for each pixel: thin convolutions, pools and resampling.

typedef struct {
  Window window;
  int count;
  Divisor channels, per_group; // of y
  int groups, depth;           // a group has depth channels of x
  int w_channel, w_depth;      // strides within a group's weights
  int transposed, narrow;
  Activation activation;
} DirectConv;

KERNEL convolve(SPAN(x), SPAN(w), SPAN(bias), SPAN(residual), SPAN(y), DirectConv p) {
  OPEN(x); OPEN(w); OPEN(bias); OPEN(residual); OPEN(y);
  if (ITEM >= p.count) return;
  Slide rows = p.window.rows, columns = p.window.columns;
  int height = p.transposed ? rows.out.value : rows.in.value, width = p.transposed ? columns.out.value : columns.in.value;
  int image = ITEM, column = peel(&image, p.transposed ? columns.in : columns.out), row = peel(&image, p.transposed ? rows.in : rows.out);
  int channel = peel(&image, p.channels), group = channel, member = peel(&group, p.per_group);
  int first_weight = group * p.per_group.value * p.depth * rows.taps.value * columns.taps.value + member * p.w_channel;
  float sum = bias ? load(bias, p.narrow, channel) : 0.0f;
  for (int d = 0; d < p.depth; d++) {
    int plane = (image * p.groups + group) * p.depth + d, weight = first_weight + d * p.w_depth;
    for (int i = 0; i < rows.taps.value; i++, weight += columns.taps.value) {
      int r = p.transposed ? reader(rows, row, i) : source(rows, row, i);
      for (int j = 0; r >= 0 && j < columns.taps.value; j++) {
        int c = p.transposed ? reader(columns, column, j) : source(columns, column, j);
        if (c >= 0) sum += load(x, p.narrow, (plane * height + r) * width + c) * load(w, p.narrow, weight + j);
      }
    }
  }
  if (residual) sum += load(residual, p.narrow, ITEM);
  store(y, p.narrow, ITEM, activate(p.activation, sum));
}

typedef struct {
  Window window;
  int images, channels;
  Divisor per_group, depth;
  int narrow;
} FilterGradient;

// A whole group sums the gradient of each weight.
KERNEL filter_gradient(SPAN(x), SPAN(dy), SPAN(dw), FilterGradient p) {
  SHARED float board[GROUP];
  OPEN(x); OPEN(dy); OPEN(dw);
  Slide rows = p.window.rows, columns = p.window.columns;
  int channel = GROUP_ID, j = peel(&channel, columns.taps), i = peel(&channel, rows.taps), d = peel(&channel, p.depth);
  int groups = quotient(p.channels, p.per_group), group = quotient(channel, p.per_group);
  float sum = 0;
  for (int pixel = LANE; pixel < p.images * rows.out.value * columns.out.value; pixel += GROUP) {
    int image = pixel, column = peel(&image, columns.out), row = peel(&image, rows.out);
    int r = source(rows, row, i), c = source(columns, column, j), plane = (image * groups + group) * p.depth.value + d;
    if ((r | c) >= 0) {
      sum += load(x, p.narrow, (plane * rows.in.value + r) * columns.in.value + c) *
             load(dy, p.narrow, ((image * p.channels + channel) * rows.out.value + row) * columns.out.value + column);
    }
  }
  Team all = {GROUP, 1};
  sum = combine_team(board, all, SUM, sum);
  if (LANE == 0) store(dw, p.narrow, GROUP_ID, sum);
}

typedef struct {
  Window window;
  int count, averages, counts_padding, narrow;
} Pooling;

FUNCTION int counted(Slide s, int out, int padding) {
  int count = 0;
  for (int tap = 0; tap < s.taps.value; tap++) {
    count += padding ? out * s.stride.value + tap * s.dilation < s.before + s.in.value + s.after : source(s, out, tap) >= 0;
  }
  return count;
}

FUNCTION float divisor_at(Pooling p, int row, int column) {
  return (float)max(counted(p.window.rows, row, p.counts_padding) * counted(p.window.columns, column, p.counts_padding), 1);
}

// winners, if it is present, gets the index in x of each window's first maximum.
KERNEL pool(SPAN(x), SPAN(y), SPAN(winners), Pooling p) {
  OPEN(x); OPEN(y); OPEN(winners);
  if (ITEM >= p.count) return;
  Slide rows = p.window.rows, columns = p.window.columns;
  int plane = ITEM, column = peel(&plane, columns.out), row = peel(&plane, rows.out), winner = -1;
  float sum = 0, best = -INFINITY;
  for (int i = 0; i < rows.taps.value; i++) {
    int r = source(rows, row, i);
    for (int j = 0; r >= 0 && j < columns.taps.value; j++) {
      int c = source(columns, column, j), at = (plane * rows.in.value + r) * columns.in.value + c;
      if (c < 0) continue;
      float v = load(x, p.narrow, at);
      sum += v;
      if (winner < 0 || (best == best && !(v <= best))) best = v, winner = at;
    }
  }
  if (y) store(y, p.narrow, ITEM, p.averages ? divide(sum, divisor_at(p, row, column)) : best);
  if (winners) ((GLOBAL Int64 *)winners)[ITEM] = winner;
}

// Each input pixel gathers from the windows that cover it, so no two work-items add to one place.
KERNEL pool_gradient(SPAN(dy), SPAN(winners), SPAN(dx), Pooling p) {
  OPEN(dy); OPEN(dx);
  if (ITEM >= p.count) return;
  Slide rows = p.window.rows, columns = p.window.columns;
  int plane = ITEM, column = peel(&plane, columns.in), row = peel(&plane, rows.in);
  float sum = 0;
  for (int i = 0; i < rows.taps.value; i++) {
    int r = reader(rows, row, i);
    for (int j = 0; r >= 0 && j < columns.taps.value; j++) {
      int c = reader(columns, column, j), at = (plane * rows.out.value + r) * columns.out.value + c;
      if (c < 0) continue;
      if (p.averages) sum += load(dy, p.narrow, at) / divisor_at(p, r, c);
      else if (AT(Int64, winners)[at] == ITEM) sum += load(dy, p.narrow, at);
    }
  }
  store(dx, p.narrow, ITEM, sum);
}

typedef struct {
  int count;
  Divisor inner, out;
  int in, taps, weighted;
  float outside;
  int narrow_x, narrow_y;
} Resampling;

// resample works along one axis. For each output the table has a source for each
// tap, and then perhaps as many weights. A negative source lies outside.
KERNEL resample(SPAN(x), SPAN(table), SPAN(y), Resampling p) {
  OPEN(x); OPEN(y);
  if (ITEM >= p.count) return;
  int outer = ITEM, inner = peel(&outer, p.inner), out = peel(&outer, p.out);
  GLOBAL int *entry = AT(int, table) + out * (p.taps << p.weighted);
  float sum = entry[0] < 0 ? p.outside : -0.0f;
  for (int tap = 0; entry[0] >= 0 && tap < p.taps; tap++) {
    float weight = p.weighted ? as_float(entry[p.taps + tap]) : 1.0f;
    sum += weight * load(x, p.narrow_x, (outer * p.in + entry[tap]) * p.inner.value + inner);
  }
  store(y, p.narrow_y, ITEM, sum);
}

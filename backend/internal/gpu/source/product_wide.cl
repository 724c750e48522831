// The product for CPU-like devices, in OpenCL alone. One work-item makes a whole tile: it packs a panel
// of b that stays in its cache, and multiplies strips of a by it in ROWS by VECTORS registers of WIDTH.

#define ROWS 6
#define COLUMNS (VECTORS * WIDTH)
#define DEPTH 128

#define JOIN(name, width) name##width
#define OF_WIDTH(name, width) JOIN(name, width)
#define Vector OF_WIDTH(float, WIDTH)
#define vload_floats OF_WIDTH(vload, WIDTH)
#define vstore_floats OF_WIDTH(vstore, WIDTH)
#define vload_halves OF_WIDTH(vload_half, WIDTH)

FUNCTION Vector load_vector(Memory p, int narrow, int i) {
  return narrow ? vload_halves(0, (GLOBAL half *)p + i) : vload_floats(0, (GLOBAL float *)p + i);
}

// pack copies count floats.
FUNCTION void pack(float *to, Memory p, int narrow, int first, int step, int count) {
  int i = 0;
  for (; step == 1 && i + WIDTH <= count; i += WIDTH) *(Vector *)(to + i) = load_vector(p, narrow, first + i);
  for (; i < count; i++) to[i] = load(p, narrow, first + i * step);
}

FUNCTION void pack_panel(float *panel, Product p, Tile t, Memory b, int first, int depth) {
  int columns = min(COLUMNS, p.n - t.left);
  for (int k = 0; k < depth; k++, panel += COLUMNS) {
    if (FORM == PLAIN) {
      pack(panel, b, p.narrow_b, t.place.at[1] + b_index(p, first + k, t.left), p.b_column, columns);
    } else {
      int at[COLUMNS];
      for (int j = 0; j < COLUMNS; j++) at[j] = b_index(p, first + k, min(t.left + j, p.n - 1));
      for (int j = 0; j < columns; j++) panel[j] = at[j] < 0 ? 0.0f : load(b, p.narrow_b, t.place.at[1] + at[j]);
    }
    for (int j = columns; j < COLUMNS; j++) panel[j] = 0;
  }
}

// Rows below the end of a repeat its last.
FUNCTION void pack_strip(float *strip, Product p, Tile t, Memory a, int top, int first, int depth) {
  ROLLED for (int r = 0; r < ROWS; r++, strip += DEPTH) {
    int row = min(top + r, p.m - 1);
    if (FORM <= PATCHES) pack(strip, a, p.narrow_a, t.place.at[0] + a_index(p, row, first), p.a_depth.step, depth);
    else for (int k = 0; k < depth; k++) strip[k] = load(a, p.narrow_a, t.place.at[0] + a_index(p, row, first + k));
  }
}

FUNCTION void multiply_strip(Vector *sums, const float *strip, const Vector *panel, int depth) {
  Vector own[ROWS * VECTORS];
  UNROLLED for (int i = 0; i < ROWS * VECTORS; i++) own[i] = 0;
  for (int k = 0; k < depth; k++) {
    UNROLLED for (int i = 0; i < ROWS * VECTORS; i++) own[i] += strip[i / VECTORS * DEPTH + k] * panel[k * VECTORS + i % VECTORS];
  }
  UNROLLED for (int i = 0; i < ROWS * VECTORS; i++) sums[i] += own[i];
}

// finish_vector is finish for neighbours in float32, and for an activation that is at most a clamp.
FUNCTION void finish_vector(Product p, Place place, Memory bias, Memory residual, Memory c, int row, int column, Vector sum) {
  int at = place.at[2] + row * p.c_row + along(p.c_column, column), bias_at = place.at[3] + row * p.bias_row;
  sum *= p.scale;
  if (bias) sum += p.bias_column ? load_vector(bias, 0, bias_at + column) : (Vector)load(bias, 0, bias_at);
  if (residual) sum += load_vector(residual, 0, at);
  if (p.activation.kind == CLAMP) {
    sum = sum < p.activation.alpha ? (Vector)p.activation.alpha : sum;
    sum = sum > p.activation.beta ? (Vector)p.activation.beta : sum;
  }
  vstore_floats(sum, 0, (GLOBAL float *)c + at);
}

KERNEL multiply(PRODUCT_SPANS, Product p) {
  OPEN_PRODUCT;
  Vector sums[MAX_ROWS * VECTORS], panel[DEPTH * VECTORS], strip[ROWS * DEPTH / WIDTH];
  Tile t = tile_of(p);
  int rows = min(p.tile_rows, p.m - t.top);
  for (int i = 0; i < p.tile_rows * VECTORS; i++) sums[i] = 0;
  for (int first = t.first; first < t.end; first += DEPTH) {
    int depth = min(DEPTH, t.end - first);
    pack_panel((float *)panel, p, t, b, first, depth);
    for (int r = 0; r < rows; r += ROWS) {
      pack_strip((float *)strip, p, t, a, t.top + r, first, depth);
      multiply_strip(sums + r * VECTORS, (float *)strip, panel, depth);
    }
  }
  bool simple = p.parts.value == 1 && !p.narrow_c && p.activation.kind <= CLAMP;
  for (int i = 0; i < rows * VECTORS; i++) {
    int row = t.top + i / VECTORS, column = t.left + i % VECTORS * WIDTH, last = column + WIDTH - 1;
    if (simple && last < p.n && quotient(column, p.c_column.period) == quotient(last, p.c_column.period)) {
      finish_vector(p, t.place, bias, residual, c, row, column, sums[i]);
    } else {
      ROLLED for (int j = 0; j < WIDTH; j++) emit(p, t, bias, residual, c, row, column + j, ((float *)(sums + i))[j]);
    }
  }
}

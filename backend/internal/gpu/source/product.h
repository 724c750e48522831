// A Product is a batch of c = activation(scale·a·b + bias + residual), where a is m by k and b is k by n.
// FORM says how b lies in memory, which makes a convolution a product without copying its patches.

#define PLAIN 0
#define PATCHES 1            // a row for each channel and tap, a column for each output pixel of each image
#define PATCHES_TRANSPOSED 2 // rows and columns change places
#define READERS 3            // as PATCHES, but a column for each input pixel, of the outputs that read it

// Along a Line, elements are a step apart, except that each period of them starts a leap after the last.
typedef struct {
  int step;
  Divisor period;
  int leap;
} Line;

FUNCTION int along(Line l, int i) {
  int within = peel(&i, l.period);
  return i * l.leap + within * l.step;
}

typedef struct {
  int m, n, k;
  int a_row;
  Line a_depth;
  int b_depth, b_column, b_image;
  Window window;
  int c_row;
  Line c_column;
  int bias_row, bias_column;
  float scale;
  Activation activation;
  int narrow_a, narrow_b, narrow_c;
  Walk batch; // of a, b, c and the bias
  int batches;

  int tile_rows, tile_columns, part_depth;
  Divisor down, across;
  Divisor parts; // into which k is cut; if there are several, c takes their plain sums, for add_parts
} Product;

// A Tile is the share of one group.
typedef struct {
  int top, left, first, end; // its corner, and its part of k
  int layer;                 // among the sums of all parts of all batches
  Place place;
} Tile;

FUNCTION Tile tile_of(Product p) {
  Tile t;
  int rest = GROUP_ID;
  t.top = peel(&rest, p.down) * p.tile_rows;
  t.left = peel(&rest, p.across) * p.tile_columns;
  t.layer = rest;
  t.first = peel(&rest, p.parts) * p.part_depth;
  t.end = t.first + min(p.part_depth, p.k - t.first);
  t.place = locate(p.batch, rest);
  return t;
}

FUNCTION int a_index(Product p, int row, int k) {
  return row * p.a_row + (FORM <= PATCHES ? k * p.a_depth.step : along(p.a_depth, k));
}

// b_index is negative in the padding.
FUNCTION int b_index(Product p, int k, int column) {
  if (FORM == PLAIN) return k * p.b_depth + column * p.b_column;
  Slide rows = p.window.rows, columns = p.window.columns;
  int channel = FORM == PATCHES_TRANSPOSED ? column : k, j = peel(&channel, columns.taps), i = peel(&channel, rows.taps);
  int image = FORM == PATCHES_TRANSPOSED ? k : column;
  if (FORM == READERS) {
    int c = reader(columns, peel(&image, columns.in), j), r = reader(rows, peel(&image, rows.in), i);
    return (r | c) < 0 ? -1 : image * p.b_image + (channel * rows.out.value + r) * columns.out.value + c;
  }
  int c = source(columns, peel(&image, columns.out), j), r = source(rows, peel(&image, rows.out), i);
  return (r | c) < 0 ? -1 : image * p.b_image + (channel * rows.in.value + r) * columns.in.value + c;
}

FUNCTION void finish(Product p, Place place, Memory bias, Memory residual, Memory c, int row, int column, float sum) {
  int at = place.at[2] + row * p.c_row + along(p.c_column, column);
  sum *= p.scale;
  if (bias) sum += load(bias, p.narrow_c, place.at[3] + row * p.bias_row + column * p.bias_column);
  if (residual) sum += load(residual, p.narrow_c, at);
  store(c, p.narrow_c, at, activate(p.activation, sum));
}

// emit takes one sum of a tile, which may lie outside c.
FUNCTION void emit(Product p, Tile t, Memory bias, Memory residual, Memory c, int row, int column, float sum) {
  if (row >= p.m || column >= p.n) return;
  if (p.parts.value > 1) store(c, 0, (t.layer * p.m + row) * p.n + column, sum);
  else finish(p, t.place, bias, residual, c, row, column, sum);
}

#define PRODUCT_SPANS SPAN(a), SPAN(b), SPAN(bias), SPAN(residual), SPAN(c)
#define OPEN_PRODUCT OPEN(a); OPEN(b); OPEN(bias); OPEN(residual); OPEN(c)

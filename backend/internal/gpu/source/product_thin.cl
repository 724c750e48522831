// The product for GPUs when a has few rows, so that reading b once is all that counts. A tile is
// 4 rows by 32 columns; each work-item takes squares of 4 by 4 of b, every 32nd along k.

#define ROWS 4
#define COLUMNS 32
#define SLICES 32

KERNEL multiply_thin(PRODUCT_SPANS, Product p) {
  SHARED float partial[SLICES][ROWS * COLUMNS + 1];
  OPEN_PRODUCT;
  Tile t = tile_of(p);
  bool along_k = p.b_column != 1;
  int slice = along_k ? LANE % SLICES : LANE / (COLUMNS / 4), own = 4 * (along_k ? LANE / SLICES : LANE % (COLUMNS / 4));
  int column = t.left + own;
  float sums[ROWS][4];
  UNROLLED for (int i = 0; i < ROWS * 4; i++) sums[i / 4][i % 4] = 0;
  for (int k = t.first + 4 * slice; k < t.end && column < p.n; k += 4 * SLICES) {
    int at = t.place.at[1] + b_index(p, k, column);
    int lines = along_k ? p.n - column : t.end - k, length = along_k ? t.end - k : p.n - column;
    uint bits[4][4];
    UNROLLED for (int i = 0; i < 4; i++) {
      fetch4(bits[i], b, p.narrow_b, at + i * (along_k ? p.b_column : p.b_depth), along_k ? p.b_depth : 1, i < lines ? length : 0);
    }
    float square[4][4];
    UNROLLED for (int i = 0; i < 4; i++) widen4(square[i], p.narrow_b, bits[i]);
    UNROLLED for (int r = 0; r < ROWS; r++) {
      if (t.top + r < p.m) {
        float u[4];
        load4(u, a, p.narrow_a, t.place.at[0] + a_index(p, t.top + r, k), p.a_depth.step, t.end - k);
        UNROLLED for (int i = 0; i < 16; i++) sums[r][i % 4] += u[i / 4] * (along_k ? square[i % 4][i / 4] : square[i / 4][i % 4]);
      }
    }
  }
  UNROLLED for (int i = 0; i < ROWS * 4; i++) partial[slice][i / 4 * COLUMNS + own + i % 4] = sums[i / 4][i % 4];
  BARRIER();
  if (LANE < ROWS * COLUMNS) {
    float sum = 0;
    for (int s = 0; s < SLICES; s++) sum += partial[s][LANE];
    emit(p, t, bias, residual, c, t.top + LANE / COLUMNS, t.left + LANE % COLUMNS, sum);
  }
}

// add_parts ends a product whose k was cut. The order of the sum is fixed, so every run gives the same bits.
KERNEL add_parts(SPAN(sums), SPAN(bias), SPAN(residual), SPAN(c), Product p) {
  OPEN(sums); OPEN(bias); OPEN(residual); OPEN(c);
  int area = p.m * p.n, batch = ITEM / area, at = ITEM % area;
  if (batch >= p.batches) return;
  float sum = 0;
  for (int part = 0; part < p.parts.value; part++) sum += load(sums, 0, (batch * p.parts.value + part) * area + at);
  finish(p, locate(p.batch, batch), bias, residual, c, at / p.n, at % p.n, sum);
}

typedef struct {
  int count;
} Relu;

KERNEL relu(SPAN(x), SPAN(y), Relu p) {
  if (ITEM < p.count) {
    float v = AT(float, x)[ITEM];
    AT(float, y)[ITEM] = v < 0 ? 0 : v;
  }
}

// Results that a float can hold come out exact, as a Floor or a Cast after them needs.

#ifdef LOOSE_DIVISION
// The device's own may be 3 ULP off, so that the floor of 6/3 is 1. The remainder, which fma gives exactly, corrects that.
FUNCTION float divide(float a, float b) {
  float q = a / b, step = fma(-q, b, a) / b;
  return fabs(step) < fabs(q) ? q + step : q;
}

FUNCTION float square_root(float a) {
  float root = sqrt(a), step = fma(-root, root, a) / (2.0f * root);
  return fabs(step) < root ? root + step : root;
}
#else
FUNCTION float divide(float a, float b) { return a / b; }
FUNCTION float square_root(float a) { return sqrt(a); }
#endif

// exact_product is NaN if it would be rounded, or if it is so small that its rounding could not be seen.
FUNCTION float exact_product(float a, float b) {
  float product = a * b;
  return fma(a, b, -product) == 0 && fabs(product) > 1e-30f ? product : NAN;
}

// power tries roots and products first, since pow may be 16 ULP off. If none of them rounds, the result is exact.
FUNCTION float power(float a, float b) {
  if (b == 2.0f) return a * a;
  float base = a, count = fabs(b), result = 1.0f;
  ROLLED for (int roots = 0; roots < 4 && count != floor(count); roots++, count *= 2.0f) {
    float root = square_root(base);
    base = exact_product(root, root) == base ? root : NAN;
  }
  if (count != floor(count) || count > 127.0f) return pow(a, b);
  ROLLED for (int bits = (int)count; bits > 0; bits >>= 1) {
    if (bits & 1) result = exact_product(result, base);
    base = exact_product(base, base);
  }
  return result != result ? pow(a, b) : b < 0 ? divide(1.0f, result) : result;
}

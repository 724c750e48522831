// The kinds are those of operator.ActivationKind.
enum { NONE, CLAMP, LEAKY_RELU, HARD_SIGMOID, HARD_SWISH, SIGMOID, SWISH, TANH, GELU, GELU_TANH };

typedef struct {
  int kind;
  float alpha, beta;
} Activation;

FUNCTION float bound(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

FUNCTION float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }
FUNCTION float swish(float alpha, float x) { return x * sigmoid(alpha * x); }
FUNCTION float gelu(float x) { return 0.5f * larger(x, -8.0f) * (1.0f + erf(0.70710678f * x)); } // 0 at -Inf

OUTLINED float curve(int kind, float alpha, float beta, float x) {
  switch (kind) {
  case LEAKY_RELU: return x < 0 ? alpha * x : x;
  case HARD_SIGMOID: return bound(alpha * x + beta, 0.0f, 1.0f);
  case HARD_SWISH: return x * bound(alpha * x + beta, 0.0f, 1.0f);
  case SIGMOID: return sigmoid(x);
  case SWISH: return swish(alpha, x);
  case TANH: return tanh(x);
  case GELU: return gelu(x);
  default: return x * sigmoid(1.59576912f * x * (1.0f + 0.044715f * x * x)); // 1 + tanh(u) is 2 sigmoid(2u)
  }
}

FUNCTION float activate(Activation a, float x) {
  if (a.kind == NONE) return x;
  return a.kind == CLAMP ? bound(x, a.alpha, a.beta) : curve(a.kind, a.alpha, a.beta, x);
}

// Element-wise formulas of one or two floats, with broadcasting.

typedef struct {
  Runs runs; // of a, b and y
  int formula;
  Activation activation; // or a formula's own numbers
  int narrow_a, narrow_b, narrow_y;
} FloatMap;

OUTLINED float rare_formula(int formula, float alpha, float beta, float a, float b) {
  switch (formula) {
  case PRELU: return a < 0 ? a * b : a;
  case MOD: a = fmod(a, b); return a != 0 && (a < 0) != (b < 0) ? a + b : a;
  case FMOD: return fmod(a, b);
  case POW: return power(a, b);
  case NEG: return -a;
  case ABS: return fabs(a);
  case SIGN: return a > 0 ? 1.0f : a < 0 ? -1.0f : a;
  case ELU: return a > 0 ? a : alpha * expm1(a);
  FUNCTION_CASES // from the table in elementwise.go
  case EQUAL: return a == b;
  case LESS: return a < b;
  case LESS_OR_EQUAL: return a <= b;
  case GREATER: return a > b;
  case GREATER_OR_EQUAL: return a >= b;
  case IS_NAN: return a != a;
  default: return a == alpha || a == beta; // IS_INF
  }
}

#define EACH(result) UNROLLED for (int e = 0; e < 4; e++) v[e] = result; break

KERNEL map_floats(SPAN(a), SPAN(b), SPAN(y), FloatMap p) {
  OPEN(a); OPEN(b); OPEN(y);
  if (ITEM >= p.runs.count) return;
  Place place = locate(p.runs.walk, ITEM);
  int count = run_length(p.runs, place);
  float v[4], w[4];
  load4(v, a, p.narrow_a, place.at[0], p.runs.step.at[0], count);
  load4(w, b, p.narrow_b, place.at[1], p.runs.step.at[1], b ? count : 0);
  switch (p.formula) {
  case ACTIVATE: EACH(activate(p.activation, v[e]));
  case ADD: EACH(v[e] + w[e]);
  case SUB: EACH(v[e] - w[e]);
  case MUL: EACH(v[e] * w[e]);
  case DIV: EACH(divide(v[e], w[e]));
  case MIN: EACH(smaller(v[e], w[e]));
  case MAX: EACH(larger(v[e], w[e]));
  case WHERE_POSITIVE: EACH(w[e] > 0 ? v[e] : 0.0f);
  default: EACH(rare_formula(p.formula, p.activation.alpha, p.activation.beta, v[e], w[e]));
  }
  if (p.formula < EQUAL || p.formula > IS_INF) {
    store4(y, p.narrow_y, place.at[2], count, v);
  } else {
    UNROLLED for (int e = 0; e < 4; e++) if (e < count) y[place.at[2] + e] = v[e] != 0;
  }
}

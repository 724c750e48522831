// Element-wise formulas of integers and bools, casts, and ranges.

// The order is that of the Go list storages.
enum { BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, FLOAT32, FLOAT16, BFLOAT16 };

FUNCTION Int64 load_integer(Memory p, int storage, int i) {
  switch (storage) {
  case INT8: return ((GLOBAL signed char *)p)[i];
  case INT16: return ((GLOBAL short *)p)[i];
  case UINT16: return ((GLOBAL ushort *)p)[i];
  case INT32: return ((GLOBAL int *)p)[i];
  case UINT32: return ((GLOBAL uint *)p)[i];
  case INT64: return ((GLOBAL Int64 *)p)[i];
  default: return ((GLOBAL uchar *)p)[i];
  }
}

FUNCTION void store_integer(Memory p, int storage, int i, Int64 v) {
  if (storage == BOOL) p[i] = v != 0;
  else if (storage <= UINT8) ((GLOBAL uchar *)p)[i] = (uchar)v;
  else if (storage <= UINT16) ((GLOBAL ushort *)p)[i] = (ushort)v;
  else if (storage <= UINT32) ((GLOBAL uint *)p)[i] = (uint)v;
  else ((GLOBAL Int64 *)p)[i] = v;
}

// Sums and products are unsigned so that they wrap.
FUNCTION Int64 integer_formula(int formula, Int64 a, Int64 b) {
  switch (formula) {
  case ADD: return (Uint64)a + (Uint64)b;
  case SUB: return (Uint64)a - (Uint64)b;
  case MUL: return (Uint64)a * (Uint64)b;
  case DIV: return b == -1 ? (Int64)-(Uint64)a : a / b;
  case MOD:
  case FMOD: a = b == -1 ? 0 : a % b; return formula == MOD && a != 0 && (a < 0) != (b < 0) ? a + b : a;
  case MIN: return a < b ? a : b;
  case MAX: return a > b ? a : b;
  case NEG: return -(Uint64)a;
  case ABS: return (Uint64)a * (Uint64)((a > 0) - (a < 0)); // a choice becomes llvm.abs, which Oclgrind lacks
  case SIGN: return (a > 0) - (a < 0);
  case BIT_AND: return a & b;
  case BIT_OR: return a | b;
  case BIT_XOR: return a ^ b;
  case EQUAL: return a == b;
  case LESS: return a < b;
  case LESS_OR_EQUAL: return a <= b;
  case GREATER: return a > b;
  case GREATER_OR_EQUAL: return a >= b;
  default: return !a;
  }
}

typedef struct {
  Walk walk; // of a, b and y
  int count, formula, from, to;
} IntegerMap;

// There is a fault span if the formula divides.
KERNEL map_integers(SPAN(a), SPAN(b), SPAN(y), SPAN(fault), IntegerMap p) {
  OPEN(a); OPEN(b); OPEN(y); OPEN(fault);
  if (ITEM >= p.count) return;
  Place place = locate(p.walk, ITEM);
  Int64 v = load_integer(a, p.from, place.at[0]), w = b ? load_integer(b, p.from, place.at[1]) : 1;
  if (fault && w == 0) {
    report(fault, 0);
    w = 1;
  }
  store_integer(y, p.to, place.at[2], integer_formula(p.formula, v, w));
}

FUNCTION Int64 whole_part(float v) {
  const Int64 most = 0x7fffffffffffffff;
  return fabs(v) < 9223372036854775808.0f ? (Int64)v : v > 0 ? most : v < 0 ? -most - 1 : 0;
}

FUNCTION ushort round_bfloat(float v) {
  uint bits = (uint)as_int(v);
  return (ushort)(v != v ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

typedef struct {
  int count, from, to;
} Conversion;

KERNEL convert(SPAN(x), SPAN(y), Conversion p) {
  OPEN(x); OPEN(y);
  int i = ITEM;
  if (i >= p.count) return;
  Int64 whole;
  float v;
  if (p.from < FLOAT32) {
    whole = load_integer(x, p.from, i);
    v = (float)whole;
  } else {
    v = p.from == BFLOAT16 ? as_float((int)((uint)((GLOBAL ushort *)x)[i] << 16)) : load(x, p.from == FLOAT16, i);
    whole = p.to == BOOL ? v != 0 : whole_part(v);
  }
  if (p.to < FLOAT32) store_integer(y, p.to, i, whole);
  else if (p.to == BFLOAT16) ((GLOBAL ushort *)y)[i] = round_bfloat(v);
  else store(y, p.to == FLOAT16, i, v);
}

typedef struct {
  int count;
  float start, delta;
} Progression;

KERNEL progression(SPAN(y), Progression p) {
  if (ITEM < p.count) AT(float, y)[ITEM] = p.start + fma((float)ITEM, p.delta, 0.0f); // the product rounds on its own
}

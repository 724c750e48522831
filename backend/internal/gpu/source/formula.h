// The formulas of element-wise kernels, in the order of the Go constants.
enum {
  ACTIVATE, ADD, SUB, MUL, DIV, MIN, MAX, WHERE_POSITIVE,
  PRELU, MOD, FMOD, POW, NEG, ABS, SIGN, BIT_AND, BIT_OR, BIT_XOR, ELU,
  EQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL, NOT, IS_NAN, IS_INF // these give bools
};

// Products with weights of 2, 4 or 8 bits, whose blocks have their own scale and zero.

typedef struct {
  Team team;
  int m, n, k, bits;
  Divisor block;          // how many codes it has
  int blocks, zero_bytes; // in a column; the latter is 0 if the zeros are floats
  int narrow;
} Coding;

// decode sets w to the eight weights of a column from k on.
FUNCTION void decode(float *w, Coding p, Memory codes, Memory scales, Memory zeros, int column, int k) {
  int block = quotient(k, p.block), mask = (1 << p.bits) - 1, zero_bit = block * p.bits;
  float scale = load(scales, p.narrow, column * p.blocks + block), zero = (float)(1 << (p.bits - 1));
  if (zeros && p.zero_bytes) zero = (float)(((GLOBAL uchar *)zeros)[column * p.zero_bytes + zero_bit / 8] >> zero_bit % 8 & mask);
  else if (zeros) zero = load(zeros, p.narrow, column * p.blocks + block);
  GLOBAL uchar *bytes = (GLOBAL uchar *)codes + (column * p.blocks * (p.block.value / 8) + k / 8) * p.bits;
  if (p.bits == 4 && (size_t)bytes % 4 == 0) {
    uint word = *(GLOBAL uint *)bytes;
    UNROLLED for (int e = 0; e < 8; e++) w[e] = ((float)(word >> 4 * e & 15) - zero) * scale;
  } else {
    UNROLLED for (int e = 0; e < 8; e++) w[e] = ((float)(bytes[e * p.bits / 8] >> e * p.bits % 8 & mask) - zero) * scale;
  }
}

// For few rows, a team makes each element of y straight from the codes.
KERNEL multiply_codes(SPAN(x), SPAN(codes), SPAN(scales), SPAN(zeros), SPAN(bias), SPAN(y), Coding p) {
  SHARED float board[GROUP];
  OPEN(x); OPEN(codes); OPEN(scales); OPEN(zeros); OPEN(bias); OPEN(y);
  int element = row_of(p.team, GROUP_ID), row = element % p.m, column = element / p.m;
  float sum = 0;
  for (int k = 8 * rank_in(p.team); k < p.k && column < p.n; k += 8 * p.team.size) {
    float w[8], v[8];
    decode(w, p, codes, scales, zeros, column, k);
    UNROLLED for (int e = 0; e < 8; e += 4) load4(v + e, x, p.narrow, row * p.k + k + e, 1, p.k - k - e);
    UNROLLED for (int e = 0; e < 8; e++) sum += v[e] * w[e];
  }
  sum = combine_team(board, p.team, SUM, sum);
  if (column < p.n && rank_in(p.team) == 0) store(y, p.narrow, row * p.n + column, bias ? sum + load(bias, p.narrow, column) : sum);
}

// For many, the weights are written out as floats, n by k, a column by each group.
KERNEL expand_codes(SPAN(codes), SPAN(scales), SPAN(zeros), SPAN(weights), Coding p) {
  OPEN(codes); OPEN(scales); OPEN(zeros); OPEN(weights);
  for (int k = 8 * LANE; k < p.k; k += 8 * GROUP) {
    float w[8];
    decode(w, p, codes, scales, zeros, GROUP_ID, k);
    UNROLLED for (int e = 0; e < 8; e += 4) store4(weights, p.narrow, GROUP_ID * p.k + k + e, p.k - k - e, w + e);
  }
}

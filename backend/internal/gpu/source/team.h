// A team is the work-items of a group that share one row, and combine what they find in it.

typedef struct {
  int size;    // a power of two
  int spacing; // between its members: 1, or else the number of teams in the group
} Team;

FUNCTION int rank_in(Team t) { return LANE / t.spacing % t.size; }
FUNCTION int row_of(Team t, int group) { return group * (GROUP / t.size) + (t.spacing == 1 ? LANE / t.size : LANE % t.spacing); }

enum { SUM, PRODUCT, MOST, LEAST };

FUNCTION float neutral(int how) { return how == SUM ? 0.0f : how == PRODUCT ? 1.0f : how == MOST ? -INFINITY : INFINITY; }

FUNCTION float combine(int how, float a, float b) {
  return how == SUM ? a + b : how == PRODUCT ? a * b : how == MOST ? larger(a, b) : smaller(a, b);
}

// combine_team gives each member the combination of all their values. The whole group must call it.
FUNCTION float combine_team(LOCAL float *board, Team t, int how, float v) {
#if GROUP > 1
  const int leaders = 16;
  int rank = rank_in(t), first = LANE - rank * t.spacing;
  board[LANE] = v;
  BARRIER();
  if (rank < leaders) {
    for (int r = rank + leaders; r < t.size; r += leaders) v = combine(how, v, board[first + r * t.spacing]);
    board[LANE] = v;
  }
  BARRIER();
  v = board[first];
  for (int r = 1; r < min(t.size, leaders); r++) v = combine(how, v, board[first + r * t.spacing]);
  BARRIER();
#endif
  return v;
}

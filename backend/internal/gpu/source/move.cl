// Kernels that move elements of 1, 2, 4 or 8 bytes without looking at them.

FUNCTION Uint64 get(Memory p, int size, int i) {
  if (size == 4) return ((GLOBAL uint *)p)[i];
  if (size == 2) return ((GLOBAL ushort *)p)[i];
  return size == 1 ? ((GLOBAL uchar *)p)[i] : ((GLOBAL Uint64 *)p)[i];
}

FUNCTION void put(Memory p, int size, int i, Uint64 v) {
  if (size == 4) ((GLOBAL uint *)p)[i] = (uint)v;
  else if (size == 2) ((GLOBAL ushort *)p)[i] = (ushort)v;
  else if (size == 1) ((GLOBAL uchar *)p)[i] = (uchar)v;
  else ((GLOBAL Uint64 *)p)[i] = v;
}

// move_run moves neighbours, as one if they are 16 aligned bytes. Without x it writes zeros.
FUNCTION void move_run(Memory y, int to, Memory x, int from, int size, int count) {
  size_t source = (size_t)from * size, target = (size_t)to * size;
  if (x && count * size == 16 && (((size_t)x + source) | ((size_t)y + target)) % 16 == 0) {
    *(GLOBAL uint4 *)(y + target) = *(GLOBAL uint4 *)(x + source);
  } else {
    ROLLED for (int e = 0; e < count; e++) put(y, size, to + e, x ? get(x, size, from + e) : 0);
  }
}

typedef struct {
  Runs runs; // of x, y and the indices
  int size;
  int limit, stride; // an index counts strides, and is from -limit to limit-1
  int scatters;      // it moves the place in y, not that in x, and is not negative
} Move;

KERNEL move(SPAN(x), SPAN(indices), SPAN(y), SPAN(fault), Move p) {
  OPEN(x); OPEN(indices); OPEN(y); OPEN(fault);
  if (ITEM >= p.runs.count) return;
  Place place = locate(p.runs.walk, ITEM);
  int from = place.at[0], to = place.at[1];
  if (indices) {
    Int64 index = ((GLOBAL Int64 *)indices)[place.at[2]];
    if (index >= p.limit || index < (p.scatters ? 0 : -p.limit)) {
      report(fault, index);
      if (p.scatters) return;
      x = 0;
    } else if (p.scatters) {
      to += (int)index * p.stride;
    } else {
      from += (int)(index < 0 ? index + p.limit : index) * p.stride;
    }
  }
  move_run(y, to, x, from, p.size, run_length(p.runs, place));
}

#define SIDE 32

typedef struct {
  Walk planes; // of x and y
  Divisor across, down; // tiles
  int rows, columns;    // of x
  int x_stride, y_stride, size;
} Transposition;

// A tile passes through local memory, so that both reads and writes are of neighbours. Elements have at most 4 bytes.
KERNEL transpose(SPAN(x), SPAN(y), Transposition p) {
  SHARED uint tile[SIDE][SIDE + 1];
  OPEN(x); OPEN(y);
  int plane = GROUP_ID, left = peel(&plane, p.across) * SIDE, top = peel(&plane, p.down) * SIDE, i = LANE % SIDE;
  Place place = locate(p.planes, plane);
  for (int j = LANE / SIDE; j < SIDE; j += GROUP / SIDE) {
    if (top + j < p.rows && left + i < p.columns) tile[j][i] = (uint)get(x, p.size, place.at[0] + (top + j) * p.x_stride + left + i);
  }
  BARRIER();
  for (int j = LANE / SIDE; j < SIDE; j += GROUP / SIDE) {
    if (left + j < p.columns && top + i < p.rows) put(y, p.size, place.at[1] + (left + j) * p.y_stride + top + i, tile[i][j]);
  }
}

typedef struct {
  Walk walk; // of the condition, a, b and y
  int count, size;
} Choice;

KERNEL choose(SPAN(condition), SPAN(a), SPAN(b), SPAN(y), Choice p) {
  OPEN(condition); OPEN(a); OPEN(b); OPEN(y);
  if (ITEM >= p.count) return;
  Place place = locate(p.walk, ITEM);
  bool first = condition[place.at[0]];
  put(y, p.size, place.at[3], get(first ? a : b, p.size, first ? place.at[1] : place.at[2]));
}

// The modes are those of operator.PadMode.
enum { CONSTANT, REFLECT, EDGE, WRAP };

typedef struct {
  int count, size, mode, start, rank;
  struct {
    Divisor padded;
    int before, kept, stride;
  } axes[MAX_AXES]; // innermost first
} Padding;

// kept_place returns the element that a mode puts at place i, which is outside those that are kept.
FUNCTION int kept_place(int mode, int i, int kept) {
  if (mode == EDGE || kept <= 1) return i < 0 ? 0 : kept - 1;
  int period = mode == WRAP ? kept : 2 * kept - 2;
  i = (i % period + period) % period;
  return i < kept ? i : period - i;
}

KERNEL pad(SPAN(x), SPAN(value), SPAN(y), Padding p) {
  OPEN(x); OPEN(value); OPEN(y);
  if (ITEM >= p.count) return;
  int item = ITEM, from = p.start;
  bool inside = true;
  UNROLLED for (int a = 0; a < MAX_AXES; a++) {
    if (a < p.rank) {
      int i = peel(&item, p.axes[a].padded) - p.axes[a].before;
      if (i >= 0 && i < p.axes[a].kept) from += i * p.axes[a].stride;
      else if (p.mode == CONSTANT) inside = false;
      else from += kept_place(p.mode, i, p.axes[a].kept) * p.axes[a].stride;
    }
  }
  put(y, p.size, ITEM, inside ? get(x, p.size, from) : value ? get(value, p.size, 0) : 0);
}

#define PATTERN_WORDS 224

typedef struct {
  int start, count, size;
  Divisor period; // in words
  uint words[PATTERN_WORDS];
} Pattern;

// fill repeats a pattern, of whose words an element of 1 or 2 bytes takes the low ones.
KERNEL fill(SPAN(y), Pattern p) {
  OPEN(y);
  int item = ITEM;
  if (item < p.count) put(y, p.size, p.start + ITEM, p.words[peel(&item, p.period)]);
}

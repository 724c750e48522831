// What every program has after its dialect's prelude.
//
// Each struct mirrors the Go type of the same name. A field called narrow says that
// floats are stored as float16; it is the same for all work-items, so it is cheap to test.

#define ITEM (GROUP_ID * GROUP + LANE)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

typedef GLOBAL char *Memory;
#define OPEN(name) Memory name = AT(char, name)

FUNCTION float load(Memory p, int narrow, int i) { return narrow ? widen_half(((GLOBAL ushort *)p)[i]) : ((GLOBAL float *)p)[i]; }

FUNCTION void store(Memory p, int narrow, int i, float v) {
  if (narrow) store_half((GLOBAL ushort *)p, i, v);
  else ((GLOBAL float *)p)[i] = v;
}

FUNCTION void unpack4(float *v, float4 q) { v[0] = q.x, v[1] = q.y, v[2] = q.z, v[3] = q.w; }
FUNCTION bool aligned4(Memory p, int narrow, int i) { return (((size_t)p >> (narrow ? 1 : 2)) + i) % 4 == 0; }

// load4 sets v to count floats from i on, and zeros after them.
FUNCTION void load4(float *v, Memory p, int narrow, int i, int step, int count) {
  if (step == 1 && count >= 4 && aligned4(p, narrow, i)) {
    unpack4(v, narrow ? load_half4((GLOBAL ushort *)p + i) : *(GLOBAL float4 *)((GLOBAL float *)p + i));
  } else {
    UNROLLED for (int e = 0; e < 4; e++) v[e] = e < count ? load(p, narrow, i + e * step) : 0.0f;
  }
}

FUNCTION void store4(Memory p, int narrow, int i, int count, const float *v) {
  if (count < 4 || !aligned4(p, narrow, i)) {
    UNROLLED for (int e = 0; e < 4; e++) if (e < count) store(p, narrow, i + e, v[e]);
  } else if (narrow) {
    store_half4((GLOBAL ushort *)p + i, FLOAT4(v[0], v[1], v[2], v[3]));
  } else {
    *(GLOBAL float4 *)((GLOBAL float *)p + i) = FLOAT4(v[0], v[1], v[2], v[3]);
  }
}

// Unlike fmax and fmin, these keep NaN.
FUNCTION float larger(float a, float b) { return a > b || a != a ? a : b; }
FUNCTION float smaller(float a, float b) { return a < b || a != a ? a : b; }

// A Divisor divides numbers that are not negative by a multiplication.
typedef struct {
  int value;
  uint magic;
  int shift;
} Divisor;

FUNCTION int quotient(int n, Divisor d) { return (int)((mul_hi((uint)n, d.magic) + (uint)n) >> d.shift); }

// peel divides n, and returns the remainder.
FUNCTION int peel(int *n, Divisor d) {
  int whole = *n;
  *n = quotient(whole, d);
  return whole - *n * d.value;
}

// A Walk turns the number of an item into a place in each of several tensors.
#define STREAMS 4
#define MAX_AXES 6

typedef struct {
  int at[STREAMS];
} Place;

typedef struct {
  int rank;
  Place start;
  struct {
    Divisor size;
    Place step;
  } axes[MAX_AXES]; // innermost first
} Walk;

FUNCTION Place locate(Walk w, int item) {
  Place place = w.start;
  UNROLLED for (int a = 0; a < MAX_AXES; a++) {
    if (a < w.rank) {
      int i = peel(&item, w.axes[a].size);
      UNROLLED for (int s = 0; s < STREAMS; s++) place.at[s] += i * w.axes[a].step.at[s];
    }
  }
  return place;
}

// Runs is a walk whose items are a few neighbours along its innermost axis.
// Its last stream is the position along that axis.
typedef struct {
  Walk walk;
  int count, length, width;
  Place step;
} Runs;

FUNCTION int run_length(Runs r, Place place) { return min(r.length, r.width - place.at[STREAMS - 1]); }

// report tells the host of a bad value. Of several, one is kept.
FUNCTION void report(Memory fault, Int64 value) {
  if (atomic_xchg((GLOBAL int *)fault, 1) == 0) ((GLOBAL Int64 *)fault)[1] = value;
}

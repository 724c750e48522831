// A Slide is a window's path along one axis of an image.
typedef struct {
  Divisor in, out, taps, stride;
  int dilation, before, after;
} Slide;

typedef struct {
  Slide rows, columns;
} Window;

// source returns the input that a tap of an output reads, or -1 in the padding.
FUNCTION int source(Slide s, int out, int tap) {
  int in = out * s.stride.value + tap * s.dilation - s.before;
  return (uint)in < (uint)s.in.value ? in : -1;
}

// reader returns the output that reads an input with a tap, or -1 if none does.
FUNCTION int reader(Slide s, int in, int tap) {
  int out = in + s.before - tap * s.dilation;
  return out >= 0 && peel(&out, s.stride) == 0 && out < s.out.value ? out : -1;
}

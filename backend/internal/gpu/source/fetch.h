// Floats are fetched as bits and widened later, so that other work hides the wait for memory.

// fetch4 is load4 for bits. Narrow elements come two to a word.
FUNCTION void fetch4(uint *bits, Memory p, int narrow, int i, int step, int count) {
  GLOBAL uint *words = (GLOBAL uint *)p + i;
  GLOBAL ushort *halves = (GLOBAL ushort *)p + i;
  bool whole = step == 1 && count >= 4;
  if (!narrow && whole && (size_t)words % 16 == 0) {
    uint4 all = *(GLOBAL uint4 *)words;
    bits[0] = all.x, bits[1] = all.y, bits[2] = all.z, bits[3] = all.w;
  } else if (!narrow) {
    UNROLLED for (int e = 0; e < 4; e++) bits[e] = e < count ? words[e * step] : 0;
  } else if (whole && (size_t)halves % 8 == 0) {
    uint2 all = *(GLOBAL uint2 *)halves;
    bits[0] = all.x, bits[1] = all.y, bits[2] = bits[3] = 0;
  } else {
    UNROLLED for (int e = 0; e < 4; e++) bits[e] = e < count ? halves[e * step] : 0;
    bits[0] |= bits[1] << 16, bits[1] = bits[2] | bits[3] << 16;
  }
}

FUNCTION void widen4(float *v, int narrow, const uint *bits) {
  UNROLLED for (int e = 0; e < 4; e++) v[e] = narrow ? widen_half((ushort)(bits[e / 2] >> e % 2 * 16)) : as_float((int)bits[e]);
}

// fetch takes one element, or zero if i is negative.
FUNCTION uint fetch(Memory p, int narrow, int i) { return i < 0 ? 0 : narrow ? ((GLOBAL ushort *)p)[i] : ((GLOBAL uint *)p)[i]; }
FUNCTION float widen(int narrow, uint bits) { return narrow ? widen_half((ushort)bits) : as_float((int)bits); }

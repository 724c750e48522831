// The instructions of a warp on tensor cores. In a fragment of 8 by 8, lane 4g+t has the elements 2t and 2t+1 of row g.

#define WARP (LANE / 32)
#define WARP_LANE (LANE % 32)

FUNCTION uint shared_address(const void *p) { return (uint)__cvta_generic_to_shared(p); }

// load_fragments reads four fragments. Lanes 8i to 8i+7 give the rows of fragment i, or its columns if it is transposed.
template <bool TRANSPOSED> FUNCTION void load_fragments(uint *r, const ushort *row) {
  if (TRANSPOSED) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(row)) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(row)) : "memory");
  }
}

// add_product adds 16 by 16 times 16 by 8. The fragments of a go down and then across, and those of b are transposed.
FUNCTION void add_product(float *sums, const uint *a, const uint *b) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
  UNROLLED for (int i = 0; i < 2; i++) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(b[i]));
  }
#endif
}

// A Copy brings 16 aligned bytes, or zeros, to shared memory. It is there after land, a commit, a wait and a barrier.
// Before compute capability 8 it passes through registers, so work that comes between start and land hides its wait.
struct Copy {
#if __CUDA_ARCH__ >= 800
  __device__ __forceinline__ void start(ushort *to, const ushort *from, bool inside) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(shared_address(to)), "l"(from), "r"(inside ? 16 : 0) : "memory");
  }
  __device__ __forceinline__ void land(ushort *to) {}
#else
  uint4 bits;
  __device__ __forceinline__ void start(ushort *to, const ushort *from, bool inside) {
    bits = inside ? *(const uint4 *)from : make_uint4(0, 0, 0, 0);
  }
  __device__ __forceinline__ void land(ushort *to) { *(uint4 *)to = bits; }
#endif
};

FUNCTION void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" : : : "memory");
#endif
}

// wait_for_copies waits for all but the latest commits.
template <int LATEST> FUNCTION void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" : : "n"(LATEST) : "memory");
#endif
}

FUNCTION uint round_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  uint pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return round_half(low) | (uint)round_half(high) << 16;
#endif
}

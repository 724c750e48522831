// The instructions of compute capability 9.0: barriers in shared memory, copies by TMA, and products by wgmma.

struct alignas(64) TensorMap {
  uint4 opaque[8];
};

FUNCTION void init_barrier(uint barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(barrier), "r"(arrivals) : "memory");
}

// wait_at returns once the barrier has left a phase of this parity.
FUNCTION void wait_at(uint barrier, uint parity) {
  asm volatile("{\n.reg .pred done;\nAGAIN:\n"
               "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
               "@!done bra AGAIN; }" : : "r"(barrier), "r"(parity) : "memory");
}

FUNCTION void arrive_at(uint barrier) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(barrier) : "memory"); }

// expect_bytes arrives, and holds the phase open until copies have brought so many bytes.
FUNCTION void expect_bytes(uint barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(barrier), "r"(bytes) : "memory");
}

FUNCTION void copy_box(uint to, const TensorMap &map, uint barrier, int inner, int outer, int matrix) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];"
               : : "r"(to), "l"(&map), "r"(barrier), "r"(inner), "r"(outer), "r"(matrix) : "memory");
}

// A Corner is where the window of an output pixel starts, padding included.
struct Corner {
  int image, row, column;
};

// copy_patches takes one tap of the windows of consecutive output pixels, which lies so far down and across in each.
FUNCTION void copy_patches(uint to, const TensorMap &map, uint barrier, int channel, Corner first, ushort down, ushort across) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
               : : "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(first.column), "r"(first.row), "r"(first.image), "h"(across), "h"(down)
               : "memory");
}

// describe names a matrix in shared memory as TMA leaves it: rows of 128 bytes, swizzled in eights.
// One whose rows lie across k is several boxes of 64 rows.
FUNCTION Uint64 describe(uint address) {
  const Uint64 next_box = 64 * 128, next_eight = 8 * 128, swizzle128 = 1;
  return (address & 0x3ffff) >> 4 | next_box >> 4 << 16 | next_eight >> 4 << 32 | swizzle128 << 62;
}

#define TEN(t) "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, %" #t "5, %" #t "6, %" #t "7, %" #t "8, %" #t "9, "
#define EIGHT_SUMS(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define SUMS_32(i) EIGHT_SUMS(i), EIGHT_SUMS(i + 8), EIGHT_SUMS(i + 16), EIGHT_SUMS(i + 24)
#define THIRTY TEN() TEN(1) TEN(2)
#define NINETY THIRTY TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8)

// Operands are named by their numbers, so each width spells its own.
#if COLUMNS == 64
#define SUMS SUMS_32(0)
#define WGMMA(types) "setp.ne.b32 adds, %34, 0;\nwgmma.mma_async.sync.aligned.m64n64k16" types " {" THIRTY "%30, %31}, %32, %33, adds, 1, 1, 0, %35;"
#elif COLUMNS == 128
#define SUMS SUMS_32(0), SUMS_32(32)
#define WGMMA(types) "setp.ne.b32 adds, %66, 0;\nwgmma.mma_async.sync.aligned.m64n128k16" types \
  " {" THIRTY TEN(3) TEN(4) TEN(5) "%60, %61, %62, %63}, %64, %65, adds, 1, 1, 0, %67;"
#elif COLUMNS == 192
#define SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64)
#define WGMMA(types) "setp.ne.b32 adds, %98, 0;\nwgmma.mma_async.sync.aligned.m64n192k16" types \
  " {" NINETY "%90, %91, %92, %93, %94, %95}, %96, %97, adds, 1, 1, 0, %99;"
#else
#define SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96)
#define WGMMA(types) "setp.ne.b32 adds, %130, 0;\nwgmma.mma_async.sync.aligned.m64n256k16" types \
  " {" NINETY TEN(9) TEN(10) TEN(11) "%120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, adds, 1, 1, 0, %131;"
#endif

#if PLANES == 1
#define TYPES ".f32.f16.f16"
#else
#define TYPES ".f32.bf16.bf16"
#endif

// start_product has four warps add 64 by 16 times 16 by COLUMNS to their sums, or replace them.
template <bool B_ALONG_K> FUNCTION void start_product(float (&d)[COLUMNS / 2], Uint64 a, Uint64 b, int adds) {
  asm volatile("{\n.reg .pred adds;\n" WGMMA(TYPES) " }" : SUMS : "l"(a), "l"(b), "r"(adds), "n"(B_ALONG_K ? 0 : 1));
}

FUNCTION void begin_products() { asm volatile("wgmma.fence.sync.aligned;" : : : "memory"); }
FUNCTION void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory"); }
template <int LATEST> FUNCTION void wait_for_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(LATEST) : "memory"); }

// pin keeps the compiler from moving a use of the sums past a wait, which does not name them.
template <int HEIGHT> FUNCTION void pin(float (&sums)[HEIGHT][COLUMNS / 2]) {
  UNROLLED for (int i = 0; i < HEIGHT * COLUMNS / 2; i++) asm volatile("" : "+f"(sums[i / (COLUMNS / 2)][i % (COLUMNS / 2)]) : : "memory");
}

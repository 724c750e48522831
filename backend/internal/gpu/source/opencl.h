// The prelude of OpenCL C. It defines the same names as that of CUDA.

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define PAIRED_KERNEL KERNEL // it leaves registers for a second group on the same unit
#define DEEPLY_UNROLLED      // as far as the compiler likes, since the user waits for it
#define FUNCTION static inline __attribute__((always_inline))
#define OUTLINED static __attribute__((noinline))
#define GLOBAL __global
#define SHARED __local __attribute__((aligned(16))) // declares local memory
#define LOCAL __local                               // points to it
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LANE ((int)get_local_id(0))
#define GROUP_ID ((int)get_group_id(0))

// SPAN declares a parameter, and AT gives its elements, or null if it is absent.
#define SPAN(name) __global char *name##_buffer, ulong name##_offset
#define AT(type, name) ((__global type *)(name##_buffer + name##_offset))

typedef long Int64;
typedef ulong Uint64;

#define FLOAT4(x, y, z, w) ((float4)(x, y, z, w))

FUNCTION float widen_half(ushort h) { return vload_half(0, (const __private half *)&h); }
FUNCTION void store_half(GLOBAL ushort *p, int i, float v) { vstore_half_rte(v, i, (GLOBAL half *)p); }

// p is aligned to all four elements.
FUNCTION float4 load_half4(const GLOBAL ushort *p) { return vloada_half4(0, (const GLOBAL half *)p); }
FUNCTION void store_half4(GLOBAL ushort *p, float4 v) { vstorea_half4_rte(v, 0, (GLOBAL half *)p); }

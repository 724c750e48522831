// The prelude of CUDA. It defines the same names as that of OpenCL C, and what is built into that language.

#define KERNEL extern "C" __global__ void __launch_bounds__(GROUP)
#define PAIRED_KERNEL extern "C" __global__ void __launch_bounds__(GROUP, 2)
#define DEEPLY_UNROLLED _Pragma("unroll")
#define FUNCTION static __device__ __forceinline__
#define OUTLINED static __device__ __noinline__
#define GLOBAL
#define SHARED __shared__ __align__(16)
#define LOCAL
#define BARRIER() __syncthreads()
#define LANE ((int)threadIdx.x)
#define GROUP_ID ((int)blockIdx.x)

#define SPAN(name) char *name##_buffer
#define AT(type, name) ((type *)name##_buffer)

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef long long Int64;
typedef unsigned long long Uint64;

#define FLOAT4 make_float4
#define as_float __int_as_float
#define as_int __float_as_int
#define mul_hi __umulhi
#define atomic_xchg atomicExch
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#endif

FUNCTION float widen_half(ushort h) {
  float v;
  asm("cvt.f32.f16 %0, %1;" : "=f"(v) : "h"(h));
  return v;
}

FUNCTION ushort round_half(float v) {
  ushort h;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(v));
  return h;
}

FUNCTION void store_half(ushort *p, int i, float v) { p[i] = round_half(v); }

FUNCTION float4 load_half4(const ushort *p) {
  ushort4 h = *(const ushort4 *)p;
  return make_float4(widen_half(h.x), widen_half(h.y), widen_half(h.z), widen_half(h.w));
}

FUNCTION void store_half4(ushort *p, float4 v) {
  *(ushort4 *)p = make_ushort4(round_half(v.x), round_half(v.y), round_half(v.z), round_half(v.w));
}

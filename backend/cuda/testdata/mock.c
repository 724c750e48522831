// A stand-in for libcuda.so.1 with two devices, for testing the binding without a GPU.
//
// It is as unkind as the driver's manual allows: work waits in its stream until that, or an event after it, is
// synchronised; a graph runs its latest ready node first; a call needs the thread's current context; a copy needs pinned
// memory; new and freed memory is poisoned; and the last release of a context fails if anything is left in it.
// A kernel whose y is null breaks the context for good. Of its functions, only these do anything:
//
//   affine or await(const uint *x, uint *y, struct { uint count, times, plus; }): y[i] = y[i] * times + (x ? x[i] : 0) + plus
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY = 1 << 30, FREE = MEMORY / 2, MOST_NODES = 1024, MOST_EDGES = 64 };

typedef struct {
  unsigned *x, *y, items;
  struct { unsigned count, times, plus; } p;
} Launch;

typedef struct Command {
  struct Command *next;
  void *to;
  const void *from;
  size_t size; // 0 for a launch
  Launch launch;
  CUevent event; // is passed, if there is one
} Command;

struct CUctx_st { int retained, objects, broken; size_t used; };
struct CUstream_st { CUcontext context; Command *first, *last; pthread_mutex_t mutex; };
struct CUfunc_st { CUfunction next; int idle; };
struct CUmod_st { char *text; CUfunction functions; };
struct CUevent_st { CUstream stream; int ahead; };
typedef struct Pinned { struct Pinned *next; size_t size; char bytes[]; } Pinned;
struct CUgraphNode_st { Launch launch; size_t count; int after[MOST_EDGES], index; };
struct CUgraph_st { int count; struct CUgraphNode_st nodes[MOST_NODES]; };
struct CUgraphExec_st { int count, order[MOST_NODES]; Launch launches[MOST_NODES]; };

static struct CUctx_st contexts[2];
static Pinned *pinned;
static __thread CUcontext current;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

#define NEED(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT NEED(current && current->retained, INVALID_CONTEXT); NEED(!current->broken, ILLEGAL_ADDRESS)
#define ON(stream) IN_CONTEXT; NEED(stream && stream->context == current, INVALID_HANDLE)

static void count(int objects, size_t bytes) {
  pthread_mutex_lock(&mutex);
  current->objects += objects;
  current->used += bytes;
  pthread_mutex_unlock(&mutex);
}

static void *make(size_t size) { count(1, 0); return calloc(1, size); }
static CUresult destroy(void *object) { IN_CONTEXT; count(-1, 0); free(object); return 0; }

CUresult cuInit(unsigned flags) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  NEED(!visible || *visible, NO_DEVICE);
  return 0;
}
CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(e) if (error == CUDA_ERROR_##e) return *name = "CUDA_ERROR_" #e, 0
  NAME(INVALID_VALUE); NAME(INVALID_PTX); NAME(NOT_FOUND); NAME(ILLEGAL_ADDRESS);
  return *name = NULL, CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGetErrorString(CUresult error, const char **text) { *text = "the mock refuses"; return 0; }

CUresult cuDeviceGetCount(int *n) { *n = 2; return 0; }
CUresult cuDeviceGet(CUdevice *d, int ordinal) { *d = ordinal; return 0; }
CUresult cuDeviceGetName(char *name, int room, CUdevice d) { snprintf(name, room, d ? "Mock, old" : "Mock"); return 0; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice d) { *bytes = MEMORY; return 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice d) {
  switch (which) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = d ? 6 : 8; return 0;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 1; return 0;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 40; return 0;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *c, CUdevice d) { (*c = &contexts[d])->retained++; return 0; }
CUresult cuDevicePrimaryCtxRelease(CUdevice d) {
  NEED(contexts[d].retained > 0, INVALID_CONTEXT);
  NEED(--contexts[d].retained > 0 || contexts[d].objects == 0, ILLEGAL_STATE);
  return 0;
}
CUresult cuCtxPushCurrent(CUcontext c) { NEED(!current, CONTEXT_ALREADY_CURRENT); current = c; return 0; }
CUresult cuCtxPopCurrent(CUcontext *c) { NEED(current, INVALID_CONTEXT); *c = current; current = NULL; return 0; }

CUresult cuMemGetInfo(size_t *unused, size_t *total) { IN_CONTEXT; *unused = FREE - current->used; *total = MEMORY; return 0; }
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  IN_CONTEXT;
  NEED(size <= FREE - current->used, OUT_OF_MEMORY);
  size_t *block = make(256 + size);
  count(0, *block = size);
  *address = (CUdeviceptr)memset((char *)block + 256, 0xff, size);
  return 0;
}
CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT;
  size_t *block = (size_t *)(address - 256);
  count(0, -*block);
  memset((void *)address, 0xff, *block);
  return destroy(block);
}

CUresult cuMemAllocHost(void **bytes, size_t size) {
  IN_CONTEXT;
  Pinned *p = make(sizeof *p + size);
  pthread_mutex_lock(&mutex);
  *p = (Pinned){pinned, size};
  pinned = p;
  pthread_mutex_unlock(&mutex);
  *bytes = memset(p->bytes, 0xff, size);
  return 0;
}

// find returns the pinned block that holds some bytes, or NULL.
static Pinned *find(const char *bytes, size_t size, int unlink) {
  pthread_mutex_lock(&mutex);
  Pinned **at = &pinned;
  while (*at && (bytes < (*at)->bytes || bytes + size > (*at)->bytes + (*at)->size)) at = &(*at)->next;
  Pinned *p = *at;
  if (p && unlink) *at = p->next;
  pthread_mutex_unlock(&mutex);
  return p;
}

CUresult cuMemFreeHost(void *bytes) {
  Pinned *p = find(bytes, 1, 1);
  NEED(p && p->bytes == bytes, INVALID_VALUE);
  memset(bytes, 0xff, p->size);
  return destroy(p);
}

CUresult cuStreamCreate(CUstream *s, unsigned flags) {
  IN_CONTEXT;
  NEED(flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  (*s = make(sizeof **s))->context = current;
  return pthread_mutex_init(&(*s)->mutex, NULL);
}
CUresult cuStreamDestroy(CUstream s) { ON(s); NEED(!s->first, ILLEGAL_STATE); return destroy(s); }

static CUresult enqueue(CUstream s, Command command) {
  ON(s);
  Command *c = malloc(sizeof *c);
  *c = command;
  pthread_mutex_lock(&s->mutex);
  *(s->first ? &s->last->next : &s->first) = c;
  s->last = c;
  if (c->event) c->event->ahead++;
  pthread_mutex_unlock(&s->mutex);
  return 0;
}

static void execute(Command *c) {
  Launch l = c->launch;
  if (c->event) {
    c->event->ahead--;
  } else if (c->size) {
    memcpy(c->to, c->from, c->size);
  } else if (!l.y) {
    current->broken = 1;
  } else {
    for (unsigned i = 0; i < l.items && i < l.p.count; i++) l.y[i] = l.y[i] * l.p.times + (l.x ? l.x[i] : 0) + l.p.plus;
  }
}

// drain does a stream's work up to an event, or all of it.
static CUresult drain(CUstream s, CUevent until) {
  ON(s);
  pthread_mutex_lock(&s->mutex);
  for (Command *c; (c = s->first) && (!until || until->ahead); s->first = c->next, free(c)) execute(c);
  pthread_mutex_unlock(&s->mutex);
  IN_CONTEXT;
  return 0;
}

CUresult cuStreamSynchronize(CUstream s) { return drain(s, NULL); }

CUresult cuEventCreate(CUevent *e, unsigned flags) { IN_CONTEXT; *e = make(sizeof **e); return 0; }
CUresult cuEventDestroy(CUevent e) { return destroy(e); }
CUresult cuEventRecord(CUevent e, CUstream s) { return enqueue(e->stream = s, (Command){.event = e}); }
CUresult cuEventSynchronize(CUevent e) { return e->stream ? drain(e->stream, e) : 0; }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream s) {
  NEED(find(from, size, 0), INVALID_VALUE);
  return enqueue(s, (Command){0, (void *)to, from, size});
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream s) {
  NEED(find(to, size, 0), INVALID_VALUE);
  return enqueue(s, (Command){0, to, (void *)from, size});
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream s) { return enqueue(s, (Command){0, (void *)to, (void *)from, size}); }

CUresult cuModuleLoadDataEx(CUmodule *m, const void *text, unsigned n, CUjit_option *options, void **values) {
  IN_CONTEXT;
  if (!strstr(text, ".target sm_") || strstr(text, "nonsense;")) {
    char *log = NULL;
    size_t room = 0;
    for (unsigned i = 0; i < n; i++) {
      if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = values[i];
      if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) room = (size_t)values[i];
    }
    if (log) snprintf(log, room, "ptxas error : Not a name of any known instruction: 'nonsense'\n");
    return CUDA_ERROR_INVALID_PTX;
  }
  (*m = make(sizeof **m))->text = strdup(text);
  return 0;
}
CUresult cuModuleUnload(CUmodule m) {
  for (CUfunction f; (f = m->functions); free(f)) m->functions = f->next;
  free(m->text);
  return destroy(m);
}
CUresult cuModuleGetFunction(CUfunction *f, CUmodule m, const char *name) {
  IN_CONTEXT;
  char entry[256];
  snprintf(entry, sizeof entry, ".entry %s(", name);
  NEED(strstr(m->text, entry), NOT_FOUND);
  *(*f = malloc(sizeof **f)) = (struct CUfunc_st){m->functions, !strstr(" affine await ", name)};
  m->functions = *f;
  return 0;
}

static CUresult capture(Launch *l, const CUDA_KERNEL_NODE_PARAMS *k) {
  NEED(k->func && !k->kern && !k->ctx, INVALID_HANDLE);
  NEED(k->gridDimX && k->gridDimY == 1 && k->gridDimZ == 1 && !k->sharedMemBytes && !k->extra, INVALID_VALUE);
  NEED(k->blockDimX && k->blockDimX <= 1024 && k->blockDimY == 1 && k->blockDimZ == 1, INVALID_VALUE);
  if (k->func->idle) return *l = (Launch){.y = (unsigned *)l}, 0;
  *l = (Launch){*(unsigned **)k->kernelParams[0], *(unsigned **)k->kernelParams[1], k->gridDimX * k->blockDimX};
  memcpy(&l->p, k->kernelParams[2], sizeof l->p);
  return 0;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream s, void **arguments, void **extra) {
  Command c = {0};
  CUresult error = capture(&c.launch, &(CUDA_KERNEL_NODE_PARAMS){f, gx, gy, gz, bx, by, bz, shared, arguments, extra});
  return error ? error : enqueue(s, c);
}

CUresult cuGraphCreate(CUgraph *g, unsigned flags) { IN_CONTEXT; *g = make(sizeof **g); return 0; }
CUresult cuGraphDestroy(CUgraph g) { return destroy(memset(g, 0xff, sizeof *g)); }
CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph g, const CUgraphNode *after, size_t n, const CUDA_KERNEL_NODE_PARAMS *k) {
  IN_CONTEXT;
  NEED(g->count < MOST_NODES && n <= MOST_EDGES, OUT_OF_MEMORY);
  *node = &g->nodes[g->count];
  **node = (struct CUgraphNode_st){.count = n, .index = g->count++};
  for (size_t i = 0; i < n; i++) (*node)->after[i] = after[i]->index;
  return capture(&(*node)->launch, k);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *ready, CUgraph g, unsigned long long flags) {
  IN_CONTEXT;
  CUgraphExec e = *ready = make(sizeof **ready);
  char done[MOST_NODES] = {0};
  for (int i = g->count - 1; i >= 0; i--) {
    int waits = done[i];
    for (size_t j = 0; j < g->nodes[i].count; j++) waits |= !done[g->nodes[i].after[j]];
    if (!waits) e->launches[e->order[e->count++] = i] = g->nodes[i].launch, done[i] = 1, i = g->count;
  }
  return 0;
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec e, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *k) {
  IN_CONTEXT;
  NEED(node->index >= 0, INVALID_VALUE);
  return capture(&e->launches[node->index], k);
}
CUresult cuGraphExecDestroy(CUgraphExec e) { return destroy(e); }
CUresult cuGraphLaunch(CUgraphExec e, CUstream s) {
  ON(s);
  for (int i = 0; i < e->count; i++) enqueue(s, (Command){.launch = e->launches[e->order[i]]});
  return 0;
}

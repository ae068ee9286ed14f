/* The launcher interface of `runner`. A launcher is a host function of the form
 *
 *     extern "C" int my_gemm(const runner_gemm *gemm);
 *
 * It starts C = alpha op(A) op(B) + beta C on the current device, and need not wait for it. It may
 * use any stream, and may synchronise. A `prepare` function has the same form, and gets null for `a`, `c`,
 * `scale_a` and `offsets`.
 *
 * It returns 0, RUNNER_UNSUPPORTED to have the point skipped, or any other number for an error.
 */
#ifndef RUNNER_H
#define RUNNER_H

#include <stdint.h>

#define RUNNER_UNSUPPORTED (-1)

/* Later releases only append fields. Lengths and strides count elements. */
typedef struct runner_gemm {
  uint64_t size; /* of this struct, in bytes */
  void *stream;  /* a cudaStream_t */
  const void *a, *b;
  void *c;
  int64_t m, n, k;
  int64_t lda, ldb, ldc;
  int64_t batch, stride_a, stride_b, stride_c;
  double alpha, beta;    /* with beta 0, C must not be read */
  const char *precision; /* of A and B: "f32", "bf16", ... */
  const char *output;    /* of C */
  const char *layout;    /* "row" or "col" */
  const char *transpose; /* "nn", "tn", ... */
  const char *params;    /* "BM=64 BN=128" */
  void *workspace;       /* device memory, or null if the job has no `workspace_bytes` */
  uint64_t workspace_bytes;
  const void *bias;      /* n values of the type of C, or null */
  const char *epilogue;  /* "none", unless the job's `args` have `bias` or `activation`: "relu", "bias+gelu", ... */
  /* Each of these five is null unless the product has it. It has none that the job's `args` do not name. */
  const float *scale_a;
  const void *scale_b;
  const uint8_t *zero_b;
  const float *global_scale_b;
  const int32_t *offsets; /* the row at which each group ends */
  int64_t groups;         /* 1 without groups. `stride_b` leads from one group's matrix to the next */
  int64_t group_size;     /* the terms along k that share a scale */
  const char *scales;     /* "none", "tensor", "row" or "block" */
  const char *weights;    /* "none", "i4", "u4/32", "mxfp4", ... With weights, the elements of B are bytes */
} runner_gemm;

#endif

/* Runs compiled programs on a GPU. The library links no LLVM and no driver.

   A function that can fail returns NULL, or a message that the caller frees
   with `free`. All may be called from several threads at once. */

#ifndef PCF_C_LAUNCH_H
#define PCF_C_LAUNCH_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A binary, loaded on the device that was the thread's current one. */
typedef struct PcfProgram PcfProgram;
/** A function of a program, with the sizes of its arguments. */
typedef struct PcfCall PcfCall;

/** What a call must know of an argument before it gets the data. */
typedef struct PcfArgument {
  /** 0 for a scalar. */
  size_t rank;
  const int64_t *sizes;
  /** In elements. NULL if the buffer is dense and row-major. */
  const int64_t *strides;
  /** The value of a scalar of type `index`. */
  int64_t index;
} PcfArgument;

char *pcfLoadProgram(const void *binary, size_t binaryBytes,
                     const char *manifest, size_t manifestBytes,
                     PcfProgram **program);
/** Its calls must have been freed, and its launches have ended. */
void pcfFreeProgram(PcfProgram *program);

/** A NULL `function` stands for `main`, or for the only one. */
char *pcfBindCall(const PcfProgram *program, const char *function,
                  const PcfArgument *arguments, size_t count, PcfCall **call);
void pcfFreeCall(PcfCall *call);

size_t pcfCountOutputs(const PcfCall *call);
/** The sizes live as long as the call. `output` is below the count. */
const int64_t *pcfGetOutputSizes(const PcfCall *call, size_t output,
                                 size_t *rank);
size_t pcfGetOutputBytes(const PcfCall *call, size_t output);
size_t pcfGetWorkspaceBytes(const PcfCall *call);

/** Puts the kernels on `stream`, and does not wait for them. `values` has a
    pointer for each argument and then each output: to a buffer on the device,
   or to a scalar on the host. That of an `index` is not read. If `workspace` is
    NULL, one is allocated and freed in the stream's order. */
char *pcfLaunchCall(const PcfCall *call, void *const *values, size_t count,
                    void *workspace, void *stream);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif /* PCF_C_LAUNCH_H */

/* Compiles MLIR text or bytecode. The library exports these functions and no
   others, and has a context of its own, so the host may have another `pcf`
   dialect. All may be called from several threads at once. */

#ifndef PCF_C_COMPILE_H
#define PCF_C_COMPILE_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PcfCompilation PcfCompilation;

/** Lives as long as its compilation, and has a zero after its last byte. */
typedef struct PcfBytes {
  const char *data;
  size_t size;
} PcfBytes;

/** `options` are those of pcf-compile without their dashes, such as
    "target=gfx950" and "report=json". Never gives NULL. */
PcfCompilation *pcfCompile(const void *source, size_t sourceBytes,
                           const char *const *options, size_t optionCount);
void pcfFreeCompilation(PcfCompilation *compilation);

bool pcfHasSucceeded(const PcfCompilation *compilation);
/** Errors and warnings, as text. */
PcfBytes pcfGetDiagnostics(const PcfCompilation *compilation);
/** The binary, or what "emit" asked for. */
PcfBytes pcfGetCode(const PcfCompilation *compilation);
PcfBytes pcfGetManifest(const PcfCompilation *compilation);
PcfBytes pcfGetReport(const PcfCompilation *compilation);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif /* PCF_C_COMPILE_H */

/* A host in C: compiles standard input with the options on its command line,
   and launches it on buffers and a stream of its own. The program takes a ?x64
   f16, a 64x64 f16 and an f32. */

#include "pcf-c/Compile.h"
#include "pcf-c/Launch.h"

#include <stdio.h>
#include <stdlib.h>

int hipMalloc(void **result, size_t bytes);
int hipSetDevice(int device);

static void show(char *error) {
  fprintf(stderr, "%s\n", error ? error : "ok");
  free(error);
}

static void launch(const PcfProgram *program) {
  const int64_t a[] = {70, 64}, b[] = {64, 64}, gaps[] = {80, 1};
  PcfArgument arguments[] = {
      {2, a, gaps, 0}, {2, b, NULL, 0}, {0, NULL, NULL, 0}};
  PcfCall *call = NULL;
  show(pcfBindCall(program, NULL, arguments, 2, &call));
  show(pcfBindCall(program, NULL, arguments, 3, &call));
  arguments[0].strides = NULL;
  show(pcfBindCall(program, NULL, arguments, 3, &call));

  size_t rank = 0;
  const int64_t *sizes =
      pcfGetOutputSizes(call, pcfCountOutputs(call) - 1, &rank);
  fprintf(stderr, "rank %zu: %dx%d, workspace %zu\n", rank, (int)sizes[0],
          (int)sizes[1], pcfGetWorkspaceBytes(call));
  float scale = 1.5F;
  void *values[] = {NULL, NULL, &scale, NULL}, *workspace = NULL,
       *stream = (void *)77;
  hipMalloc(&values[0], 70 * 64 * 2);
  hipMalloc(&values[1], 64 * 64 * 2);
  show(pcfLaunchCall(call, values, 4, NULL, stream));
  hipMalloc(&values[3], pcfGetOutputBytes(call, 0));
  show(pcfLaunchCall(call, values, 4, NULL, stream));
  hipMalloc(&workspace, pcfGetWorkspaceBytes(call));
  show(pcfLaunchCall(call, values, 4, workspace, stream));
  show(pcfLaunchCall(call, values, 4, values[0], stream));
  hipSetDevice(1);
  show(pcfLaunchCall(call, values, 4, workspace, stream));
  values[1] = (char *)values[1] + 2;
  show(pcfLaunchCall(call, values, 4, workspace, stream));
  pcfFreeCall(call);
}

int main(int argc, char **argv) {
  static char source[1 << 16];
  size_t bytes = fread(source, 1, sizeof(source), stdin);
  PcfCompilation *compiled =
      pcfCompile(source, bytes, (const char *const *)argv + 1, argc - 1);
  fprintf(stderr, "%s%s", pcfGetDiagnostics(compiled).data,
          pcfGetReport(compiled).data);
  PcfProgram *program = NULL;
  if (pcfHasSucceeded(compiled)) {
    PcfBytes code = pcfGetCode(compiled), manifest = pcfGetManifest(compiled);
    show(pcfLoadProgram(code.data, code.size, manifest.data, manifest.size,
                        &program));
  }
  pcfFreeCompilation(compiled);
  if (!program)
    return 1;
  launch(program);
  pcfFreeProgram(program);
  return 0;
}

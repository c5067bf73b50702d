#include "pcf-c/Launch.h"

#include "Runtime/Program.h"

#include <cstring>

using namespace mlir::pcf::runtime;

struct PcfProgram {
  Program program;
};

struct PcfCall {
  const Program &program;
  Binding binding;
};

static char *wrap(const Error &error) { return strdup(error.message.c_str()); }

char *pcfLoadProgram(const void *binary, size_t binaryBytes,
                     const char *manifest, size_t manifestBytes,
                     PcfProgram **program) {
  Result<Manifest> parsed = Manifest::parse({manifest, manifestBytes});
  Result<Program> loaded =
      parsed ? Program::load({static_cast<const char *>(binary), binaryBytes},
                             std::move(*parsed))
             : parsed.error();
  *program = loaded ? new PcfProgram{std::move(*loaded)} : nullptr;
  return loaded ? nullptr : wrap(loaded.error());
}

void pcfFreeProgram(PcfProgram *program) { delete program; }

char *pcfBindCall(const PcfProgram *program, const char *function,
                  const PcfArgument *arguments, size_t count, PcfCall **call) {
  *call = nullptr;
  Result<const Function *> found =
      program->program.getManifest().find(function ? function : "");
  if (!found)
    return wrap(found.error());
  const std::vector<Value> &values = (*found)->values;
  std::vector<Shape> shapes(count), strides(count);
  for (size_t index = 0; index < count && index < values.size(); ++index) {
    const PcfArgument &argument = arguments[index];
    shapes[index] = values[index].isSymbol()
                        ? Shape{argument.index}
                        : Shape(argument.sizes, argument.sizes + argument.rank);
    if (argument.strides)
      strides[index].assign(argument.strides, argument.strides + argument.rank);
  }
  Result<Binding> binding = Binding::bind(**found, shapes, strides);
  if (!binding)
    return wrap(binding.error());
  *call = new PcfCall{program->program, std::move(*binding)};
  return nullptr;
}

void pcfFreeCall(PcfCall *call) { delete call; }

size_t pcfCountOutputs(const PcfCall *call) {
  return call->binding.function->count(Role::Output);
}

const int64_t *pcfGetOutputSizes(const PcfCall *call, size_t output,
                                 size_t *rank) {
  const Shape &shape =
      call->binding.shapes[call->binding.function->countArguments() + output];
  *rank = shape.size();
  return shape.data();
}

size_t pcfGetOutputBytes(const PcfCall *call, size_t output) {
  return call->binding.getBytes(call->binding.function->countArguments() +
                                output);
}

size_t pcfGetWorkspaceBytes(const PcfCall *call) {
  return countWorkspaceBytes(call->binding);
}

char *pcfLaunchCall(const PcfCall *call, void *const *values, size_t count,
                    void *workspace, void *stream) {
  std::optional<Error> error =
      call->program.launch(call->binding, {values, count}, workspace, stream);
  return error ? wrap(*error) : nullptr;
}

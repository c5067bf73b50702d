// A plugin for clang-tidy that keeps its checks to the project's declarations.
// They report nothing in MLIR's headers anyway, but walking those takes nine
// tenths of their time.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {
class ScopeNarrower : public ASTConsumer {
public:
  void HandleTranslationUnit(ASTContext &context) override {
    std::vector<Decl *> own;
    // What the precompiled header holds is not ours, and stays on the disk.
    for (Decl *declaration : context.getTranslationUnitDecl()->noload_decls())
      if (SourceLocation location = declaration->getLocation();
          location.isValid() &&
          !context.getSourceManager().isInSystemHeader(location))
        own.push_back(declaration);
    context.setTraversalScope(own);
  }
};

class OwnCodeOnly : public PluginASTAction {
protected:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<ScopeNarrower>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};
} // namespace

static FrontendPluginRegistry::Add<OwnCodeOnly>
    registration("own-code-only", "Keeps checks out of system headers");

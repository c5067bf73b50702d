// Edits of a code object that lld has just linked.

#include "Target/AMDGPU/AMDGPU.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"

using namespace mlir;
using namespace mlir::pcf;
using llvm::cantFail;
using Elf = llvm::object::ELF64LEFile;
namespace elf = llvm::ELF;

/// Overwrites a header that `file` has given, in the copy of its bytes at `to`.
template <typename Header>
static void replace(const Elf &file, const Header &old, const Header &header,
                    char *to) {
  std::memcpy(to + (reinterpret_cast<const uint8_t *>(&old) - file.base()),
              &header, sizeof header);
}

static const Elf::Elf_Shdr &findSection(const Elf &file, unsigned type,
                                        StringRef name) {
  return *llvm::find_if(cantFail(file.sections()),
                        [&](const Elf::Elf_Shdr &section) {
                          return section.sh_type == type &&
                                 cantFail(file.getSectionName(section)) == name;
                        });
}

static const Elf::Elf_Phdr &findSegment(const Elf &file, unsigned type,
                                        const Elf::Elf_Shdr &first) {
  return *llvm::find_if(
      cantFail(file.program_headers()), [&](const Elf::Elf_Phdr &segment) {
        return segment.p_type == type && segment.p_vaddr == first.sh_addr;
      });
}

void amd::mergeMetadata(MutableArrayRef<char> linked) {
  constexpr size_t kNoteAlignment = 4;
  Elf file = cantFail(Elf::create({linked.data(), linked.size()}));
  const Elf::Elf_Shdr &notes = findSection(file, elf::SHT_NOTE, ".note");
  llvm::msgpack::Document all;
  llvm::Error error = llvm::Error::success();
  const char *first = nullptr;
  for (const Elf::Elf_Note &note : file.notes(notes, error)) {
    StringRef text = note.getDescAsStringRef(kNoteAlignment);
    first = first ? first : text.data();
    // Lists of kernels are joined, and all else is the same in each.
    all.readFromBlob(
        text, /*Multi=*/false,
        [](llvm::msgpack::DocNode *known, auto, llvm::msgpack::DocNode key) {
          return key.isString() && key.getString() == "amdhsa.kernels"
                     ? static_cast<int>(known->getArray().size())
                     : 0;
        });
  }
  cantFail(std::move(error));

  // It is shorter than its parts were, so it takes their place.
  std::string merged;
  all.writeToBlob(merged);
  MutableArrayRef<char> room = linked.slice(notes.sh_offset, notes.sh_size);
  size_t headerBytes = first - room.data();
  llvm::fill(room.drop_front(headerBytes), 0);
  llvm::copy(merged, room.begin() + headerBytes);
  reinterpret_cast<Elf::Elf_Nhdr *>(room.data())->n_descsz = merged.size();

  const Elf::Elf_Phdr &noteSegment = findSegment(file, elf::PT_NOTE, notes);
  Elf::Elf_Shdr section = notes;
  Elf::Elf_Phdr segment = noteSegment;
  segment.p_memsz = llvm::alignTo(headerBytes + merged.size(), kNoteAlignment);
  section.sh_size = segment.p_filesz = segment.p_memsz;
  replace(file, notes, section, linked.data());
  replace(file, noteSegment, segment, linked.data());
}

/// LLVM and lld would each copy weights several times, so they see only zeros.
/// Those are the last segment, whose bytes can go at the end of the file.
std::string
amd::fillConstants(ArrayRef<char> linked,
                   const llvm::StringMap<ArrayRef<char>> &contents) {
  if (contents.empty())
    return {linked.begin(), linked.end()};
  Elf file = cantFail(Elf::create({linked.data(), linked.size()}));
  const Elf::Elf_Shdr &zeros = findSection(file, elf::SHT_NOBITS, ".bss"),
                      &symbols = findSection(file, elf::SHT_SYMTAB, ".symtab");
  const Elf::Elf_Phdr &zeroSegment = findSegment(file, elf::PT_LOAD, zeros);
  Elf::Elf_Shdr section = zeros;
  Elf::Elf_Phdr segment = zeroSegment;
  section.sh_type = elf::SHT_PROGBITS;
  segment.p_offset = llvm::alignTo(linked.size(), segment.p_align.value(),
                                   segment.p_vaddr.value());
  section.sh_offset = segment.p_offset;
  segment.p_filesz = segment.p_memsz;

  std::string bytes(segment.p_offset + segment.p_filesz, 0);
  llvm::copy(linked, bytes.begin());
  replace(file, zeros, section, bytes.data());
  replace(file, zeroSegment, segment, bytes.data());
  StringRef names = cantFail(file.getStringTableForSymtab(symbols));
  for (const Elf::Elf_Sym &symbol : cantFail(file.symbols(&symbols)))
    if (auto found = contents.find(cantFail(symbol.getName(names)));
        found != contents.end())
      llvm::copy(
          found->second,
          &bytes[segment.p_offset + (symbol.st_value - segment.p_vaddr)]);
  return bytes;
}

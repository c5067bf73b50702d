"""Writes one 2x3 array in each of the forms that NumPy can give it."""

import struct
from pathlib import Path


def write(name, data, descr="<f4", fortran=False, shape="(2, 3, )", version=1):
    header = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}"
    length = "<H" if version == 1 else "<I"
    header += " " * (-(9 + struct.calcsize(length) + len(header)) % 64) + "\n"
    prefix = b"\x93NUMPY" + bytes([version, 0]) + struct.pack(length, len(header))
    Path(f"{name}.npy").write_bytes(prefix + header.encode() + data)


plain = struct.pack("<6f", 1, 2, 3, 4, 5, 6)
write("plain", plain)
write("version2", plain, shape="(2, 3)", version=2)
write("version3", plain, version=3)
write("fortran", struct.pack("<6f", 1, 4, 2, 5, 3, 6), fortran=True)
write("big_endian", struct.pack(">6f", 1, 2, 3, 4, 5, 6), descr=">f4")
write("raw", struct.pack("<6H", *range(0x3F80, 0x3F86)), descr="<V2")
write("shape", plain, shape="(3, 2)")
write("short", plain[:-1])
write("nibbles", struct.pack("6b", -8, 7, 15, 0, -1, 1), descr="|i1")
write("ml_dtypes", bytes([8, 7, 15, 0, 15, 1]), descr="|V1")
write("wide", struct.pack("6b", 0, 16, 0, 0, 0, 0), descr="|i1")

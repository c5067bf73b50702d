"""Prints a program with three weights, or finds them through readelf's output."""

import random
import re
import sys

WEIGHTS = [random.Random(seed).randbytes(64 * 128) for seed in (1, 2, 3)]

if sys.argv[1] == "program":
    print(f"""!w = tensor<128x64xi8>
!n = tensor<128x64xi4>
!x = tensor<16x128xi8>
!y = tensor<16x64xi32>
func.func @main(%x: !x, %y: !y) -> !y {{
  %a = arith.constant dense_resource<a> : !w
  %b = arith.constant dense<"0x{WEIGHTS[1].hex()}"> : !w
  %0 = linalg.matmul ins(%x, %a : !x, !w) outs(%y : !y) -> !y
  %1 = linalg.matmul ins(%x, %b : !x, !w) outs(%0 : !y) -> !y
  %c = arith.constant dense_resource<c> : tensor<128x128xi4>
  %half = tensor.extract_slice %c[0, 64] [128, 64] [1, 1] : tensor<128x128xi4> to !n
  %2 = linalg.matmul ins(%x, %half : !x, !n) outs(%1 : !y) -> !y
  return %2 : !y
}}
{{-# dialect_resources: {{builtin: {{
  a: "0x04000000{WEIGHTS[0].hex()}", c: "0x04000000{WEIGHTS[2].hex()}"}}}} #-}}""")
else:
    listing = sys.stdin.read()
    with open(sys.argv[2], "rb") as file:
        binary = file.read()
    image = bytearray(1 << 20)
    for row in re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+)", listing):
        offset, address, size = (int(number, 16) for number in row)
        image[address : address + size] = binary[offset : offset + size]
    places = re.findall(r": (\w+) +8192 OBJECT .* pcf.constant", listing)
    found = [bytes(image[int(place, 16) :][:8192]) for place in places]
    assert sorted(found) == sorted(WEIGHTS)

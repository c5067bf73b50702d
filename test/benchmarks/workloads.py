"""Pieces of real models, as their users write them in PyTorch. Weights are arguments.

test/e2e/Inputs/workloads has each as torch-mlir prints it. `vendor` is the fastest way
that PyTorch has to do the same through a library, where the plain code is not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace as Sizes
from typing import Any

import torch  # type: ignore[import-not-found]
from torch import Tensor
from torch.nn import functional as F  # type: ignore[import-not-found]
from torch.nn.attention import SDPBackend, sdpa_kernel  # type: ignore[import-not-found]

BF16, F32, FP8 = torch.bfloat16, torch.float32, torch.float8_e4m3fn
Function = Callable[..., Any]
Inputs = Callable[[Sizes], list[Tensor]]


@dataclass
class Workload:
    family: str
    name: str
    function: Function
    inputs: Inputs
    sizes: dict[str, int]
    vendor: Function | None = None
    # Turns the inputs into the vendor's own layouts, outside the timing.
    repack: Function | None = None

    def make_inputs(self) -> list[Tensor]:
        torch.manual_seed(0)
        return self.inputs(Sizes(**self.sizes))


def data(*shape: int, dtype: torch.dtype = BF16) -> Tensor:
    return torch.randn(shape).to(dtype)


def weight(*shape: int, dtype: torch.dtype = BF16) -> Tensor:
    return (torch.randn(shape) * (shape[0] / torch.Size(shape).numel()) ** 0.5).to(
        dtype
    )


def linear_gelu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.gelu(F.linear(x, w, b), approximate="tanh")


def linear_residual(x: Tensor, w: Tensor, residual: Tensor) -> Tensor:
    return F.linear(x, w) + residual


def swiglu(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(F.linear(x, gate)) * F.linear(x, up)


def linear_backward(grad: Tensor, x: Tensor, w: Tensor) -> tuple[Tensor, ...]:
    return grad @ w, grad.T @ x, grad.sum(0)


def lora(x: Tensor, w: Tensor, down: Tensor, up: Tensor) -> Tensor:
    return F.linear(x, w) + 2 * F.linear(F.linear(x, down), up)


def rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    wide = x.float()
    return gain * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(
        x.dtype
    )


def norm_linear(x: Tensor, gain: Tensor, w: Tensor) -> Tensor:
    return F.linear(rms_norm(x, gain), w)


def linear_norm(
    x: Tensor, w: Tensor, b: Tensor, residual: Tensor, gain: Tensor, shift: Tensor
) -> Tensor:
    return F.layer_norm(F.linear(x, w, b) + residual, gain.shape, gain, shift)


def fp8_linear(x: Tensor, w: Tensor, x_scale: Tensor, w_scale: Tensor) -> Tensor:
    return (F.linear(x.float(), w.float()) * x_scale * w_scale).to(BF16)


def unpack_int4(packed: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """Two weights to a byte, the first in the high half; a scale and an offset for each 128."""
    pairs = torch.stack([(packed >> 4) & 15, packed & 15], -1).reshape(*scale.shape, -1)
    return ((pairs.to(scale.dtype) - 8) * scale[..., None] + zero[..., None]).flatten(1)


def int4_linear(x: Tensor, packed: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return F.linear(x, unpack_int4(packed, scale, zero))


def int4_inputs(s: Sizes) -> list[Tensor]:
    packed = torch.randint(-128, 128, (s.n, s.k // 2), dtype=torch.int8)
    return [
        data(s.m, s.k),
        packed,
        data(s.n, s.k // 128) / 256,
        data(s.n, s.k // 128) / 256,
    ]


def int4_repack(x: Tensor, packed: Tensor, scale: Tensor, zero: Tensor) -> list[Tensor]:
    tiled = torch._convert_weight_to_int4pack(packed.view(torch.uint8), 8)
    return [x, tiled, torch.stack([scale.T, zero.T], -1).contiguous()]


def experts(x: Tensor, w: Tensor, expert_of_block: Tensor) -> Tensor:
    """Tokens are sorted by expert, and each expert's are padded to whole blocks."""
    blocks = x.reshape(len(expert_of_block), -1, x.shape[-1])
    return torch.bmm(blocks, w[expert_of_block].transpose(1, 2)).flatten(0, 1)


def experts_inputs(s: Sizes) -> list[Tensor]:
    owners = torch.randint(s.experts, (s.blocks,)).sort().values
    return [
        data(s.blocks * s.rows, s.k),
        weight(s.experts * s.n, s.k).reshape(-1, s.n, s.k),
        owners,
    ]


def experts_repack(x: Tensor, w: Tensor, owners: Tensor) -> list[Tensor]:
    ends = torch.bincount(owners, minlength=len(w)).cumsum(0) * (len(x) // len(owners))
    return [x, w.transpose(1, 2), ends.int()]


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """As the `eager` attention of transformers: repeated heads, and a softmax in f32."""
    batch, heads, rows, depth = q.shape
    shared = (batch, k.shape[1], heads // k.shape[1], k.shape[2], depth)
    k, v = (
        t[:, :, None].expand(shared).reshape(batch, heads, -1, depth) for t in (k, v)
    )
    scores = q @ k.transpose(2, 3) * depth**-0.5
    if causal:
        place = torch.arange(rows, device=q.device)
        scores = scores.masked_fill(place[None] > place[:, None], -torch.inf)
    return F.softmax(scores, -1, dtype=F32).to(q.dtype) @ v


def library_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    order = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION]
    with sdpa_kernel(order, set_priority=True):
        return F.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=True
        )


def attention_inputs(s: Sizes) -> list[Tensor]:
    return [
        data(s.b, s.h, s.q, s.d),
        data(s.b, s.kv, s.s, s.d),
        data(s.b, s.kv, s.s, s.d),
    ]


def conv_relu(x: Tensor, w: Tensor, b: Tensor, stride: int = 1) -> Tensor:
    return F.relu(F.conv2d(x, w, b, stride, w.shape[-1] // 2))


def conv_inputs(s: Sizes) -> list[Tensor]:
    return [data(s.b, s.c, s.hw, s.hw), weight(s.f, s.c, s.r, s.r), data(s.f)]


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin


def llama_layer(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    gain1: Tensor,
    wq: Tensor,
    wk: Tensor,
    wv: Tensor,
    wo: Tensor,
    gain2: Tensor,
    gate: Tensor,
    up: Tensor,
    down: Tensor,
    *cache: Tensor,
    attend: Function = attention,
) -> Tensor | tuple[Tensor, ...]:
    """With a cache of keys and values it decodes, and also returns the new key and value."""
    batch, rows, _ = x.shape
    normed = rms_norm(x, gain1)
    q, k, v = (
        F.linear(normed, w).reshape(batch, rows, -1, cos.shape[-1]).transpose(1, 2)
        for w in (wq, wk, wv)
    )
    q, k = rope(q, cos, sin), rope(k, cos, sin)
    keys, values = (
        (torch.cat(pair, 2) for pair in zip(cache, (k, v))) if cache else (k, v)
    )
    mixed = attend(q, keys, values, causal=not cache).transpose(1, 2).reshape(x.shape)
    x = linear_residual(mixed, wo, x)
    x = linear_residual(swiglu(rms_norm(x, gain2), gate, up), down, x)
    return (x, k.contiguous(), v.contiguous()) if cache else x


def llama_inputs(s: Sizes) -> list[Tensor]:
    width, angles = s.h * s.d, torch.randn(s.q, s.d)
    return [
        *(
            data(s.b, s.q, width),
            angles.cos().to(BF16),
            angles.sin().to(BF16),
            data(width),
        ),
        *(weight(n, width) for n in (width, s.kv * s.d, s.kv * s.d, width)),
        *(data(width), weight(s.f, width), weight(s.f, width), weight(width, s.f)),
        *(data(s.b, s.kv, s.past, s.d) for _ in range(2 * bool(s.past))),
    ]


def bert_layer(
    x: Tensor,
    wqkv: Tensor,
    bqkv: Tensor,
    wo: Tensor,
    bo: Tensor,
    gain1: Tensor,
    shift1: Tensor,
    w1: Tensor,
    b1: Tensor,
    w2: Tensor,
    b2: Tensor,
    gain2: Tensor,
    shift2: Tensor,
    attend: Function = attention,
) -> Tensor:
    q, k, v = (
        F.linear(x, wqkv, bqkv).reshape(*x.shape[:2], 3, -1, 64).permute(2, 0, 3, 1, 4)
    )
    x = linear_norm(
        attend(q, k, v).transpose(1, 2).reshape(x.shape), wo, bo, x, gain1, shift1
    )
    return linear_norm(F.gelu(F.linear(x, w1, b1)), w2, b2, x, gain2, shift2)


def bert_inputs(s: Sizes) -> list[Tensor]:
    def layer(n: int, k: int) -> tuple[Tensor, ...]:
        return weight(n, k), data(n)

    norm = data(s.w), data(s.w)
    layers = (
        *layer(3 * s.w, s.w),
        *layer(s.w, s.w),
        *norm,
        *layer(4 * s.w, s.w),
        *layer(s.w, 4 * s.w),
        *norm,
    )
    return [data(s.b, s.s, s.w), *(t.clone() for t in layers)]


def bottleneck(
    x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor, w3: Tensor, b3: Tensor
) -> Tensor:
    return F.relu(F.conv2d(conv_relu(conv_relu(x, w1, b1), w2, b2), w3, b3) + x)


def bottleneck_inputs(s: Sizes) -> list[Tensor]:
    shapes = (s.c, 4 * s.c, 1, 1), (s.c, s.c, 3, 3), (4 * s.c, s.c, 1, 1)
    return [
        data(s.b, 4 * s.c, s.hw, s.hw),
        *(t for shape in shapes for t in (weight(*shape), data(shape[0]))),
    ]


def gemm(
    name: str,
    function: Function,
    m: int,
    n: int,
    k: int,
    more: Inputs = lambda s: [],
    family: str = "gemm",
    **options: Any,
) -> Workload:
    def usual(s: Sizes) -> list[Tensor]:
        return [data(s.m, s.k), weight(s.n, s.k), *more(s)]

    inputs = options.pop("inputs", usual)
    return Workload(family, name, function, inputs, {"m": m, "n": n, "k": k}, **options)


def attend(name: str, causal: bool, **sizes: int) -> Workload:
    plain, vendor = (partial(f, causal=causal) for f in (attention, library_attention))
    return Workload("attention", name, plain, attention_inputs, sizes, vendor)


def conv(name: str, stride: int, **sizes: int) -> Workload:
    return Workload("conv", name, partial(conv_relu, stride=stride), conv_inputs, sizes)


def llama(name: str, **sizes: int) -> Workload:
    sizes |= {"h": 32, "kv": 8, "d": 128, "f": 14336}
    vendor = partial(llama_layer, attend=library_attention)
    return Workload("layer", name, llama_layer, llama_inputs, sizes, vendor)


def residual(s: Sizes) -> list[Tensor]:
    return [data(s.m, s.n)]


FP8_OPTIONS: dict[str, Any] = {
    "family": "quantized",
    "inputs": lambda s: [
        data(s.m, s.k, dtype=FP8),
        data(s.n, s.k, dtype=FP8),
        data(s.m, 1, dtype=F32) / 8,
        data(1, s.n, dtype=F32) / 8,
    ],
    "vendor": lambda x, w, x_scale, w_scale: torch._scaled_mm(
        x, w.T, x_scale, w_scale, out_dtype=BF16
    ),
}
INT4_OPTIONS: dict[str, Any] = {
    "family": "quantized",
    "inputs": int4_inputs,
    "repack": int4_repack,
    "vendor": lambda x, tiled, both: torch._weight_int4pack_mm(x, tiled, 128, both),
}

WORKLOADS = [
    gemm(
        "linear_gelu",
        linear_gelu,
        4096,
        4096,
        4096,
        lambda s: [data(s.n)],
        vendor=lambda x, w, b: torch._addmm_activation(b, x, w.T, use_gelu=True),
    ),
    gemm("linear_8192", F.linear, 8192, 8192, 8192),
    gemm("qkv_dynamic", F.linear, 2000, 6144, 4096),
    gemm("swiglu", swiglu, 2048, 14336, 4096, lambda s: [weight(s.n, s.k)]),
    gemm("down_2048", linear_residual, 2048, 4096, 14336, residual),
    gemm("down_512", linear_residual, 512, 4096, 14336, residual),
    gemm("down_128", linear_residual, 128, 4096, 14336, residual),
    gemm("uneven_tiles", F.linear, 2304, 2304, 8192),
    gemm("vocabulary", F.linear, 1024, 50257, 768),
    gemm(
        "backward",
        linear_backward,
        8192,
        4096,
        1024,
        inputs=lambda s: [data(s.m, s.n), weight(s.m, s.k), weight(s.n, s.k)],
    ),
    gemm(
        "lora",
        lora,
        2048,
        4096,
        4096,
        lambda s: [weight(16, s.k), weight(s.n, 16)],
        family="fused",
    ),
    gemm(
        "norm_linear_1",
        norm_linear,
        1,
        6144,
        4096,
        family="fused",
        inputs=lambda s: [data(s.m, s.k), data(s.k), weight(s.n, s.k)],
    ),
    gemm(
        "linear_norm",
        linear_norm,
        16384,
        768,
        768,
        family="fused",
        more=lambda s: [data(s.n), data(s.m, s.n), data(s.n), data(s.n)],
    ),
    gemm("fp8_4096", fp8_linear, 4096, 4096, 4096, **FP8_OPTIONS),
    gemm("fp8_16", fp8_linear, 16, 14336, 4096, **FP8_OPTIONS),
    gemm("int4_1", int4_linear, 1, 14336, 4096, **INT4_OPTIONS),
    gemm("int4_16", int4_linear, 16, 14336, 4096, **INT4_OPTIONS),
    Workload(
        "experts",
        "experts",
        experts,
        experts_inputs,
        {"experts": 8, "blocks": 32, "rows": 128, "n": 4096, "k": 4096},
        lambda x, w, ends: torch._grouped_mm(x, w, ends),
        experts_repack,
    ),
    attend("attention_causal", True, b=1, h=32, kv=8, q=4096, s=4096, d=128),
    attend("attention_bert", False, b=32, h=12, kv=12, q=512, s=512, d=64),
    attend("attention_decode", False, b=8, h=32, kv=8, q=1, s=4096, d=128),
    conv("conv_3x3", 1, b=32, c=128, f=128, hw=56, r=3),
    conv("conv_1x1_strided", 2, b=32, c=256, f=512, hw=56, r=1),
    conv("conv_stem", 2, b=32, c=3, f=64, hw=224, r=7),
    llama("llama_prefill", b=1, q=2048, past=0),
    llama("llama_decode", b=1, q=1, past=2047),
    Workload(
        "layer",
        "bert_layer",
        bert_layer,
        bert_inputs,
        {"b": 32, "s": 512, "w": 768},
        partial(bert_layer, attend=library_attention),
    ),
    Workload(
        "layer",
        "resnet_block",
        bottleneck,
        bottleneck_inputs,
        {"b": 32, "c": 128, "hw": 28},
    ),
]

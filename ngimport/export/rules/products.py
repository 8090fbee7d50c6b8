"""Matrix products."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import TRANSPOSE
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


def _gemm(site: Site, a: Value, b: Value, bias: Value | None) -> Value:
    (a, flip_a), (b, flip_b) = ((x.node.inputs[0], 1) if x.node.primitive is TRANSPOSE else (x, None) for x in (a, b))
    return site.emit("Gemm", a, b, bias, transA=flip_a, transB=flip_b)


@rule(ops.add)
def product_and_bias(site: Site, *operands: Value) -> Value | None:
    for product, bias in (operands, operands[::-1]):
        is_whole = product.rank == 2 and product.shape == site.type.shape
        if is_whole and site.absorbs(product, MATMUL) and bias.is_static and site.can_run("Gemm"):
            a, b = product.node.inputs
            return _gemm(site, a, b, bias)
    return None


@rule(MATMUL)
def matmul(site: Site, a: Value, b: Value) -> Value:
    if site.value.rank == 2 and TRANSPOSE in (a.node.primitive, b.node.primitive) and site.can_run("Gemm"):
        return _gemm(site, a, b, None)
    return site.emit("MatMul", a, b)

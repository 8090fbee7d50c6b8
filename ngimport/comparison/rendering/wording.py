"""The numbers and sentences that the terminal and the page share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, Context

from ngcore.support.errors import listing
from ngimport.comparison.differences import Difference, is_blank
from ngimport.comparison.report_data import ComparedLayer, ReportData
from ngimport.comparison.tolerances import OTHERS, Setting

# An excerpt of a longer list of layers shows so many culprits, and so many of the closest calls.
_FULL_LIST = 40
_MOST_CULPRITS = 10
_CLOSEST_CALLS = 5
_MOST_REASONS = 5


def error(value: float | None) -> str:
    return "-" if value is None else f"{value:.2e}"


def cosine(value: float | None) -> str:
    return "-" if value is None else f"{value:.6f}"


def percentage(share: float | None) -> str:
    """Rounded down, so that 100% means all."""
    return "-" if share is None else f"{math.floor(round(share * 1000, 6)) / 10:g}%"


def multiple(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def tensor(found: Difference) -> str:
    return f"{found.dtype or ''}{list(found.shape)}"


def tolerance(found: Difference) -> tuple[str, str]:
    """The rtol and the atol that a tensor was held to."""
    return (f"{found.tolerance.rtol:.3g}", f"{found.tolerance.atol:.3g}") if found.tolerance else ("-", "-")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def title(report: ReportData) -> str:
    if (stated := report.provenance) and any(file.role == "other model" for file in stated.files):
        return f"{report.path}, run by {report.framework}, against {report.against}, run by {stated.engine}"
    return f"{report.path} against {', recorded by '.join(filter(None, [report.against, report.framework]))}"


def tally(report: ReportData) -> str:
    outputs = {found.element_of or name for name, found in report.outputs.items()}
    failing = {found.element_of or name for name, found in report.outputs.items() if not found.passed}
    said = f"{len(outputs - failing)} of {len(outputs)} outputs match"
    if culprits := report.culprits:
        said += f"; {counted(len(culprits), 'culprit')}"
    elif report.inconclusive:
        said += f", but {'; and '.join(report.inconclusive)}"
    elif report.layers:
        said += f"; no culprit in {counted(sum(layer.is_compared for layer in report.layers), 'layer')} compared"
    return said


def verdict(report: ReportData) -> str:
    return f"{tally(report)}: {listing(report.culprits, 3)}" if report.culprits else tally(report)


def status(layer: ComparedLayer) -> str:
    if layer.is_culprit:
        return "CULPRIT"
    if layer.compared_with:
        return f"compared as part of {layer.compared_with!r}"
    if layer.own is None:
        return f"not compared: {layer.skipped}" if layer.skipped else "not compared"
    return "match" if layer.accumulated is None or layer.accumulated.passed else "match, error inherited"


def measures(found: Difference) -> Iterator[tuple[str, str]]:
    """What there is to say of a mismatch beside its problem and its cause."""
    yield "tensor", tensor(found)
    if found.max_absolute_error is not None:
        yield "max abs error", error(found.max_absolute_error)
    if found.tolerance:
        yield "tolerance", "rtol {}, atol {}".format(*tolerance(found))
    if found.tolerance and (found.tolerance_used or 0) > 1:
        least = {"--atol": found.least_atol, "--rtol": found.least_rtol}
        flags = [f"{flag} {_rounded_up(x):.3g}" for flag, x in least.items() if x is not None and math.isfinite(x)]
        yield "smallest that passes", " or ".join(flags) or "none"
    if found.cosine_similarity is not None:
        yield "cosine similarity", cosine(found.cosine_similarity)
    if found.top1_agreement is not None:
        yield "top-1 agreement", percentage(found.top1_agreement)


def decibels(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f} dB" if math.isfinite(value) else "exact" if value > 0 else "none"


def quantization(layer: ComparedLayer) -> Iterator[tuple[str, str]]:
    if (stated := layer.quantization) is None:
        return
    yield "signal-to-noise", f"{decibels(stated.snr)}; {stated.bits} bits explain {decibels(stated.expected_snr)}"
    if stated.range and stated.needed_range:
        yield "clipped", f"{clipped(layer)} of the values"
        yield "range", "[{:.4g}, {:.4g}]; the values span [{:.4g}, {:.4g}]".format(*stated.range, *stated.needed_range)


def clipped(layer: ComparedLayer) -> str:
    share = layer.quantization.clipped if layer.quantization else None
    return "-" if share is None else f"{100 * share:.3g}%"


def _rounded_up(value: float) -> float:
    """To three digits, so that the number as printed passes."""
    return float(Context(3, ROUND_CEILING).create_decimal_from_float(value))


def findings(report: ReportData) -> list[str]:
    """What follows from the outputs and the layers taken together."""
    return [*_on_plans(report), *_on_non_finite(report), *_on_accumulation(report), *_on_coverage(report)]


def _failing(outputs: Mapping[str, Difference]) -> list[str]:
    return [name for name, found in outputs.items() if not found.passed]


def _only_optimised(report: ReportData) -> list[str]:
    return [name for name in _failing(report.outputs) if name in report.unoptimised and report.unoptimised[name].passed]


def _on_plans(report: ReportData) -> Iterator[str]:
    if names := _only_optimised(report):
        yield (
            f"only the optimised plan disagrees on {listing(names)}: "
            "with --backend numpy, which has no optimisations, ngimport matches"
            + "; try --no-winograd, since Winograd convolution has more rounding error than direct convolution"
            * _has_winograd(report)
        )


def _has_winograd(report: ReportData) -> bool:
    return bool(report.provenance and report.provenance.settings.get("winograd"))


def _on_non_finite(report: ReportData) -> Iterator[str]:
    """One that both sides share may be meant, as in a mask, so it is traced only when NaN reaches an output."""
    traced = [(layer, layer.accumulated) for layer in report.layers if layer.accumulated]
    reaches_output = any(any(found.nans) for found in report.outputs.values())
    for layer, found in traced:
        for what, (ours, theirs) in (("NaN", found.nans), ("infinity", found.infinities)):
            if ours != theirs or (ours and reaches_output):
                where = f"{layer.name!r} ({layer.operator})"
                yield f"the first {what} is in {where}: ngimport has {ours:,} there, and the reference {theirs:,}"
                return


def _on_accumulation(report: ReportData) -> Iterator[str]:
    astray = _first_astray(report)
    if report.culprits or astray is None or not set(_failing(report.outputs)) - set(_only_optimised(report)):
        return
    start = f"the accumulated error first exceeds the tolerance at {report.layers[astray].name!r}"
    if any(layer.quantization for layer in report.layers):
        yield (
            "no layer loses more than its bit width explains; "
            "--min-top1, --min-cosine and --min-snr say how much the outputs may lose"
        )
    elif all(layer.is_compared for layer in report.layers[: astray + 1]):
        yield f"no layer is out of tolerance on its own, but small differences add up: {start}"
    else:
        yield f"no layer that could be compared is out of tolerance on its own; {start}"


def _on_coverage(report: ReportData) -> Iterator[str]:
    if reasons := Counter(layer.skipped or "no reason given" for layer in report.layers if not layer.is_compared):
        said = [f"{reason} ({count:,})" for reason, count in reasons.most_common(_MOST_REASONS)]
        said += ["others"] * (len(reasons) > _MOST_REASONS)
        yield f"{reasons.total():,} of {counted(len(report.layers), 'layer')} could not be compared: {'; '.join(said)}"


def _first_astray(report: ReportData) -> int | None:
    errors = enumerate(layer.accumulated for layer in report.layers)
    return next((index for index, found in errors if found and not (found.passed or is_blank(found))), None)


def culprit_positions(report: ReportData) -> list[int]:
    return [index for index, layer in enumerate(report.layers) if layer.is_culprit]


def excerpt(report: ReportData) -> list[int]:
    """The positions of the layers worth a line where space is short."""
    layers = report.layers
    if len(layers) <= _FULL_LIST:
        return list(range(len(layers)))
    culprits = culprit_positions(report)[:_MOST_CULPRITS]
    used = {index: x.own.tolerance_used or 0 for index, x in enumerate(layers) if x.own and x.own.passed}
    closest = sorted(used, key=used.__getitem__, reverse=True)[:_CLOSEST_CALLS]
    chosen = {*(index + step for index in culprits for step in (-1, 0, 1)), *closest, _first_astray(report)}
    return [index for index in range(len(layers)) if index in chosen or index == len(layers) - 1]


def circumstances(report: ReportData) -> Iterator[tuple[str, str]]:
    """The provenance, but for its files."""
    if (stated := report.provenance) is None:
        return
    settings = ", ".join(f"{name} {_switch(value)}" for name, value in stated.settings.items() if value is not None)
    yield "engine", stated.engine + f" ({settings})" * bool(settings)
    under = f", under {stated.interpreter}" if stated.interpreter else ""
    yield "reference", (report.framework or "not stated in the file") + under
    yield "seed", str(stated.seed) + f", {stated.trials} trials" * (stated.trials > 1)
    yield "tolerances", f"rtol {_setting(stated.rtol)}; atol {_setting(stated.atol)}"
    yield "command", stated.command


def _switch(value: object) -> object:
    return ("on" if value else "off") if isinstance(value, bool) else value


def _setting(setting: Setting) -> str:
    if not isinstance(setting, Mapping):
        return "by dtype" if setting is None else f"{setting:g}"
    named = [f"{number:g} for {name!r}" for name, number in setting.items() if name != OTHERS]
    return ", else ".join(filter(None, [", ".join(named), _setting(setting.get(OTHERS))]))

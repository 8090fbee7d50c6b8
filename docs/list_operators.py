"""Print docs/operators.md from the frontends' registries. `make docs` runs it."""

from frontends.registry import FRONTENDS

INTRODUCTION = """\
# Operators

`make docs` generates this page from the frontends' registries. Each framework's own page gives the
limits. A model that needs any other operator is refused when it is loaded, with the full list."""


def page() -> str:
    sections = [INTRODUCTION]
    for frontend in FRONTENDS.values():
        operators = frontend.translators().operators()
        by_initial: dict[str, list[str]] = {}
        for operator in sorted(operators, key=str.lower):
            by_initial.setdefault(operator[0].upper(), []).append(f"`{operator}`")
        rows = [f"| {initial} | {', '.join(names)} |" for initial, names in by_initial.items()]
        heading = f"## [{frontend.title}]({frontend.name}.md)"
        sections.append("\n".join([heading, "", f"| | {len(operators)} operators |", "| --- | --- |", *rows]))
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(page())

"""The examples in the manual's pages, and how each kind is run.

| fence     | is                                           | must                                                  |
| --------- | -------------------------------------------- | ----------------------------------------------------- |
| `python`  | the next part of the page's one program      | raise nothing                                         |
| `sh`      | commands                                     | all succeed                                           |
| `console` | commands after "$ ", each with what it shows | print that; exit with 1 after FAILED, 2 after "error:" |
| `text`    | anything else                                |                                                       |

A comment above a fence can hold it back: `<!-- needs: cntk -->` where that framework's environment is not installed,
and `<!-- not run: REASON -->` everywhere.
"""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("[em]*/README.md"))]
LANGUAGES = ("python", "sh", "console", "text")


class Block(NamedTuple):
    # Empty for a block that is only indented.
    language: str
    text: str
    # Of the fence, from 1.
    line: int
    remark: str

    @property
    def is_run(self):
        return self.language != "text" and not self.remark.startswith("not run: ")

    @property
    def needs(self):
        return self.remark.removeprefix("needs: ") if self.remark.startswith("needs: ") else None


def blocks_of(markdown):
    blocks, remark = [], ""
    for token in MarkdownIt().parse(markdown):
        if token.type in ("fence", "code_block"):
            blocks.append(Block(token.info, token.content, token.map[0] + 1, remark))
        comment = token.type == "html_block" and re.fullmatch(r"<!-- (.*) -->\s*", token.content)
        remark = comment[1] if comment else ""
    return blocks


def as_program(blocks):
    """One script, as a reader would paste it together, in which each line has the number that it has on the page."""
    lines = []
    for block in blocks:
        lines += [""] * (block.line - len(lines))
        if block.language == "python":
            lines += block.text.splitlines()
        else:
            # A worker process imports the script again.
            lines.append(f"if __name__ == '__main__': __import__('blocks').run_{block.language}({block.text!r})")
    return "\n".join(lines) + "\n"


def run_sh(text):
    subprocess.run(["bash", "-euo", "pipefail", "-c", text], check=True)


def run_console(text):
    before, *exchanges = re.split(r"(?m)^\$ ", text)
    assert exchanges and not before, "a console block starts with '$ '"
    for exchange in exchanges:
        command, shown = re.split(r"(?<!\\)\n", exchange, maxsplit=1)
        done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert re.fullmatch(pattern_of(shown), done.stdout), f"$ {command}\n{done.stdout}"
        assert done.returncode == (2 if re.search(r"(?m)^error: ", shown) else "FAILED" in shown), command


def pattern_of(shown):
    """A line of `...` is any lines, and inside a line any text. Fractions may be any: they depend on the processor."""
    lines = (re.sub(r"\d\\\.\d+(e\\[+-]\d+)?", r"\\S+", re.escape(line)) for line in shown.splitlines())
    ellipsis = re.escape("...")
    return "".join(r"(.*\n)*?" if line == ellipsis else line.replace(ellipsis, ".*") + "\n" for line in lines)

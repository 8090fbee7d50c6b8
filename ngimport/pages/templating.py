"""Making a page that is one file, loads nothing, and shows text from a model as text."""

from __future__ import annotations

import base64
import hashlib
import math
import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ngcore.support.errors import printable


class Templates:
    """Those in the `templates` folders of some packages, and the shared ones. A page extends `base.html`."""

    def __init__(self, *packages: str, **names: object) -> None:
        """Every template can use the `names`."""
        self._loader = ChoiceLoader([PackageLoader(package) for package in (*packages, "ngimport.pages")])
        self._environment = Environment(
            loader=self._loader,
            autoescape=True,
            finalize=_visible,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.globals |= {"asset": self._asset, "infinity": math.inf, **names}
        self._environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}

    def page(self, template: str, drawing: dict[str, Any] | None = None, **context: object) -> str:
        """`drawing` is that of the network, for a page that includes `network.html`."""
        scripts = [self._asset("page.js"), *([_dagre(), self._asset("network.js")] if drawing else [])]
        # The page's policy lets these scripts run, and nothing load.
        digests = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
        return self.fragment(template, drawing=drawing, scripts=scripts, digests=digests, **context)

    def fragment(self, template: str, **context: object) -> str:
        return self._environment.get_template(template).render(context)

    def _asset(self, name: str) -> Markup:
        return Markup(self._loader.get_source(self._environment, name)[0])


def _visible(value: object) -> object:
    """Escaping keeps markup out, but would let a name hide behind control characters or reorder the text around it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _dagre() -> Markup:
    """The layout library, with the notices that its licence wants in every copy and that minifying dropped."""
    folder = files("xstatic.pkg.dagre") / "data"
    comments = re.findall(r"^/\*.*?\*/", (folder / "dagre.js").read_text("utf-8"), re.DOTALL | re.MULTILINE)
    notices = [comment for comment in comments if "Copyright" in comment]
    code = "\n".join([*notices, (folder / "dagre.min.js").read_text("utf-8")])
    # One of its strings holds Unicode's line separators. A tool that changed them would void the script's digest.
    return Markup(re.sub(r"[^\n -~]", lambda found: f"\\u{ord(found[0]):04x}", code))

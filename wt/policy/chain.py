"""Follows `base:` from one file to all that it pulls in. On the launch path."""

from __future__ import annotations

import os

from wt._errors import PolicyError
from wt._text import printable
from wt.policy import files, layers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.policy.cache import Cache
    from wt.policy.layers import Layer, Places
    from wt.policy.memory import View

MAX_DEPTH = 10
MAX_FILES = 64


class Chain:
    """One policy file, resolved. With no path, the built-in defaults."""

    def __init__(self, path: str, places: Places, cache: Cache, view: View, *, quote: bool = True) -> None:
        self.path, self.places = path, places
        # Where its relative paths start.
        self.directory = places.workspace
        # The exact bytes that were parsed, by path. Trust is bound to these.
        self.contents: dict[str, bytes] = {}
        self._cache, self._view = cache, view
        self._slips: list[tuple[str, str, str, str]] = []
        # Masks can reach a file by many routes, so each is resolved once: (layer, bases beneath it).
        self._resolved: dict[str, tuple[Layer, int]] = {}
        # A link may lead to a secret, which an error must not quote.
        quote = quote and not os.path.islink(path)
        self.layer = self._resolve((path,), quote)[0] if path else layers.defaults(places)

    def refuse_slips(self) -> None:
        for place, name, problem, fix in self._slips:
            if not files.exists(self.places.expand(name)):
                raise PolicyError(printable(f"{place}: this rule {problem}, and no file has that name"), fix)

    def _resolve(self, route: tuple[str, ...], quote: bool) -> tuple[Layer, int]:
        path = route[-1]
        content = self.contents[path] = self._view.read(path)
        kind: files.Kind = "wakil" if len(route) == 1 and path.lower().endswith(".json") else "egg"
        document = files.parse(content, path, kind, self._cache, quote=quote)
        self._slips += [(f"{path}:{line}", name, why, fix) for name, why, fix, line in document["slips"]]

        masks = dict(document["base"])
        if "name" in masks:
            parent, height = self._base(route, *masks.pop("name"))
        else:
            parent, height = layers.defaults(self.places), 0
        for section, (name, line) in masks.items():
            source, source_height = self._base(route, name, line)
            parent, height = layers.mask(parent, section, source), max(height, source_height)
        return layers.merge(parent, layers.of_document(document, path, self.places)), height

    def _base(self, route: tuple[str, ...], name: str, line: int) -> tuple[Layer, int]:
        if name == "none":
            return layers.EMPTY, 0
        by_path = name.startswith(("/", "./", "../", "~/"))
        if by_path:
            candidates = [self.places.expand(name, os.path.dirname(route[-1]))]
        else:
            candidates = [os.path.normpath(f"{state}/bases/{name}.yaml") for state in self.places.state_dirs]
        path = next(filter(self._view.exists, candidates), "")
        # A user's own bases/default.yaml comes first, and may itself extend the built-in defaults.
        if name == "default" and (not path or path in route):
            return layers.defaults(self.places), 0

        place = f"{route[-1]}:{line}"
        if not path:
            fix = "create it or correct the name; a file beside this one is written ./NAME.yaml"
            raise PolicyError(printable(f"{place}: the base {candidates[0]} does not exist"), fix)
        if path in route:
            cycle = " -> ".join((*route[route.index(path) :], path))
            raise PolicyError(printable(f"{place}: the bases form a cycle: {cycle}"), "remove one `base`")
        if path not in self._resolved and len(route) <= MAX_DEPTH and len(self.contents) < MAX_FILES:
            # A path can name any file of the user's. Only those under bases/ are known to be policies.
            self._resolved[path] = self._resolve((*route, path), not by_path and ".." not in name)
        if path not in self._resolved or len(route) + self._resolved[path][1] > MAX_DEPTH:
            limits = f"bases are limited to a depth of {MAX_DEPTH}, and to {MAX_FILES} files"
            raise PolicyError(printable(f"{place}: {limits}"), "merge some of them")
        layer, height = self._resolved[path]
        return layer, height + 1

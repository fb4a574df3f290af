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

MAX_DEPTH = 10
MAX_FILES = 64


class Chain:
    """One policy file, resolved. With no path, the built-in defaults."""

    def __init__(self, path: str, places: Places, cache: Cache, *, quote: bool = True) -> None:
        self.path = path
        # The exact bytes that were parsed, by path. Trust is bound to these.
        self.contents: dict[str, bytes] = {}
        self._places, self._cache = places, cache
        # Masks can reach a file by many routes, so each is resolved once: (layer, bases beneath it).
        self._resolved: dict[str, tuple[Layer, int]] = {}
        # A link may lead to a secret, which an error must not quote.
        quote = quote and not os.path.islink(path)
        self.layer = self._resolve((path,), quote)[0] if path else layers.defaults(places)

    def _resolve(self, route: tuple[str, ...], quote: bool) -> tuple[Layer, int]:
        path = route[-1]
        content = self.contents[path] = files.read(path)
        kind: files.Kind = "wakil" if len(route) == 1 and path.lower().endswith(".json") else "egg"
        document = files.parse(content, path, kind, self._cache, quote=quote)

        masks = dict(document["base"])
        if "name" in masks:
            parent, height = self._base(route, *masks.pop("name"))
        else:
            parent, height = layers.defaults(self._places), 0
        for section, (name, line) in masks.items():
            source, source_height = self._base(route, name, line)
            parent, height = layers.mask(parent, section, source), max(height, source_height)
        return layers.merge(parent, layers.of_document(document, path, self._places)), height

    def _base(self, route: tuple[str, ...], name: str, line: int) -> tuple[Layer, int]:
        if name == "none":
            return layers.EMPTY, 0
        by_path = name.startswith(("/", "./", "../", "~/"))
        if by_path:
            candidates = [self._places.expand(name, os.path.dirname(route[-1]))]
        else:
            candidates = [os.path.normpath(f"{state}/bases/{name}.yaml") for state in self._places.state_dirs]
        path = next(filter(files.exists, candidates), "")
        # A user's own bases/default.yaml comes first, and may itself extend the built-in defaults.
        if name == "default" and (not path or path in route):
            return layers.defaults(self._places), 0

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

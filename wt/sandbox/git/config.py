"""Git's config files: their syntax, as git-config(1) gives it, and which settings can run nothing."""

from __future__ import annotations

import io
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    # A key with no value is true.
    Setting = tuple[str, str | None]
    Settings = dict[str, list[str | None]]

MOST_BYTES = 1 << 20
_SPACE = " \t\r"
_ESCAPES = {"\n": "", "t": "\t", "b": "\b", "n": "\n", "\\": "\\", '"': '"'}
_ESCAPED = str.maketrans({meaning: f"\\{letter}" for letter, meaning in _ESCAPES.items() if meaning})

# By section, where `.*` stands for any subsection. Git takes these as a word, a number or a ref.
_PLAIN = {
    "core": "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks "
    "autocrlf eol safecrlf quotepath abbrev whitespace commentchar compression longpaths preloadindex "
    "untrackedcache sparsecheckout sparsecheckoutcone sharedrepository",
    "extensions": "objectformat refstorage worktreeconfig relativeworktrees partialclone",
    "index": "sparse version",
    "user": "name email useconfigonly",
    "author": "name email",
    "committer": "name email",
    "init": "defaultbranch",
    "branch": "autosetupmerge autosetuprebase sort",
    "branch.*": "merge rebase description vscode-merge-base gh-merge-base",
    "remote.*": "fetch push mirror tagopt prune prunetags promisor partialclonefilter gh-resolved",
    "submodule": "active",
    "submodule.*": "active branch shallow",
    "checkout": "defaultremote",
    "fetch": "prune prunetags",
    "pull": "rebase ff",
    "push": "default autosetupremote followtags",
    "merge": "ff conflictstyle",
    "rebase": "autosquash autostash updaterefs",
    "rerere": "enabled autoupdate",
    "diff": "algorithm renames colormoved",
    "log": "date decorate",
    "tag": "sort",
    "color": "ui",
    "gc": "auto",
    "maintenance": "auto",
    "advice": "detachedhead",
    "lfs": "repositoryformatversion",
}
# Git fetches from these or pushes to them. Those of a branch are a remote's name, or else an address.
_ADDRESSES = {
    "remote": "pushdefault",
    "remote.*": "url pushurl",
    "branch.*": "remote pushremote",
    "submodule.*": "url",
}
# For any other scheme, git runs `git-remote-SCHEME`.
_SCHEMES = ("https", "http", "ssh", "git", "file", "git+ssh", "ssh+git")


def read(content: bytes) -> list[Setting]:
    """Keys are as `git config --list` prints them. No include is followed. ValueError if it is malformed."""
    return [setting for _, setting, _ in _pieces(content) if setting]


def by_key(content: bytes) -> Settings:
    settings: Settings = {}
    for key, value in read(content):
        settings.setdefault(key, []).append(value)
    return settings


def edit(content: bytes, changes: Settings) -> bytes:
    """Give these keys these values. All else stays as it was written, comments too."""
    pieces = list(_pieces(content))
    for key, values in changes.items():
        section = key.rpartition(".")[0]
        heading, *lines = os.fsdecode(render((key, value) for value in values)).split("\n")
        old = [number for number, (_, setting, _) in enumerate(pieces) if setting and setting[0] == key]
        new = [(section, (key, value), line + "\n") for value, line in zip(values, lines, strict=False)]
        beside = old or [number for number, piece in enumerate(pieces) if piece[0] == section and piece[1]]
        if beside:
            pieces[beside[-1] + 1 : beside[-1] + 1] = new
        elif new:
            pieces += [(section, None, heading + "\n"), *new]
        pieces = [piece for number, piece in enumerate(pieces) if number not in old]
        if not any(within == section and setting for within, setting, _ in pieces):
            pieces = [piece for piece in pieces if piece[0] != section]
    edited = os.fsencode("".join(text for _, _, text in pieces))
    if by_key(edited) != {key: values for key, values in (by_key(content) | changes).items() if values}:
        raise ValueError("an edit would change other settings")
    return edited


def render(settings: Iterable[Setting]) -> bytes:
    """A file from which git reads these settings, whose keys are such as `read` returns."""
    lines, before = [], None
    for key, value in settings:
        section, subsection, name = split(key)
        if before != (section, subsection):
            before = section, subsection
            quoted = (subsection or "").replace("\\", "\\\\").replace('"', '\\"')
            lines.append(f"[{section}]" if subsection is None else f'[{section} "{quoted}"]')
        if value is None:
            lines.append(f"\t{name}")
        else:
            is_bare = value == value.strip() and not any(char in value for char in "#;\r\v\f")
            quote = "" if is_bare else '"'
            lines.append(f"\t{name} = {quote}{value.translate(_ESCAPED)}{quote}")
    return os.fsencode("".join(f"{line}\n" for line in lines))


def split(key: str) -> tuple[str, str | None, str]:
    """The section, the subsection and the name."""
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    return section, subsection if dot else None, name


def runs_nothing(key: str, value: str | None) -> bool:
    """Whether the setting names no program and no file of settings.

    Where a path leads is the caller's to judge: see `is_address`, and a submodule's `core.worktree`.
    """
    section, subsection, name = split(key)
    if subsection is not None and (subsection.startswith("-") or not subsection.isprintable()):
        return False
    if is_address(key):
        return value is not None and _is_plain_address(value)
    if key == "core.worktree":
        return value is not None and value.startswith("../") and value.isprintable()
    if (section, name) == ("submodule", "update"):
        return value in ("checkout", "rebase", "merge", "none")
    is_option = value is not None and value.startswith("-") and name not in ("tagopt", "sort", "description")
    return _is_among(key, _PLAIN) and not is_option


def is_address(key: str) -> bool:
    return _is_among(key, _ADDRESSES)


def local_path(address: str) -> str | None:
    """What git opens on this machine, or None if the address names a host. `file://` is left encoded."""
    if address.startswith("file://"):
        return "/" + address.removeprefix("file://").partition("/")[2]
    before, colon, _ = address.partition(":")
    return None if colon and "/" not in before else address


def _is_among(key: str, table: dict[str, str]) -> bool:
    section, subsection, name = split(key)
    return name in table.get(section if subsection is None else f"{section}.*", "").split()


def _is_plain_address(address: str) -> bool:
    if not address or not address.isprintable() or address.startswith("-"):
        return False
    scheme, has_scheme, rest = address.partition("://")
    if address.partition(":")[2].startswith(":") and "[" not in scheme.partition(":")[0]:
        return False  # HELPER::ADDRESS
    if has_scheme and scheme not in _SCHEMES:
        return False
    if local_path(address) is not None:
        return True
    # ssh gives the host and the user to the shell, in a ProxyCommand. Git decodes them first.
    authority = rest.partition("/")[0] if has_scheme else address.rpartition(":")[0]
    if scheme in ("http", "https") and has_scheme:
        authority = authority.rpartition("@")[2]
    parts = authority.replace("[", "").replace("]", "").split("@")
    return all(part[:1] != "-" and all(_is_in_word(char) or char in "._:" for char in part) for part in parts)


def _is_in_word(char: str) -> bool:
    return char.isascii() and (char.isalnum() or char == "-")


def _pieces(content: bytes) -> Iterator[tuple[str, Setting | None, str]]:
    """Each heading, setting and comment: the section that it is part of, and its text."""
    if len(content) > MOST_BYTES or b"\0" in content:
        raise ValueError(f"it is not a text of at most {MOST_BYTES} bytes")
    whole = os.fsdecode(content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
    whole += "\n" if whole and not whole.endswith("\n") else ""
    text, section, start = io.StringIO(whole, newline="\n"), "", 0
    chars = iter(lambda: text.read(1), "")
    for char in chars:
        within, setting = "", None
        if char in _SPACE:
            continue
        if char in "#;":
            _skip_line(chars)
        elif char == "[":
            within = section = _heading(chars)
            if whole[text.tell()] == "\n":
                next(chars)
        elif section and char.isascii() and char.isalpha():
            name, char = _word(chars, char)
            while char in " \t":
                char = next(chars, "\n")
            if char not in "=\n":
                raise ValueError(f"{name} has no `=`")
            within, setting = section, (f"{section}.{name}", _value(chars) if char == "=" else None)
        elif char != "\n":
            raise ValueError(f"unexpected {char!r}")
        yield within, setting, whole[start : text.tell()]
        start = text.tell()


def _skip_line(text: Iterator[str]) -> None:
    while next(text, "\n") != "\n":
        pass


def _word(text: Iterator[str], word: str, also: str = "") -> tuple[str, str]:
    """In lower case, and the character after it."""
    while _is_in_word(char := next(text, "\n")) or char in also:
        word += char
    return word.lower(), char


def _heading(text: Iterator[str]) -> str:
    section, char = _word(text, "", ".")
    if char in _SPACE:
        while char in _SPACE:
            char = next(text, "\n")
        if char != '"':
            raise ValueError(f"the subsection of {section} has no quotes")
        section += "."
        while (char := next(text, "\n")) != '"':
            char = next(text, "\n") if char == "\\" else char
            if char == "\n":
                raise ValueError("a heading does not end")
            section += char
        char = next(text, "\n")
    if char != "]" or not section.partition(".")[0]:
        raise ValueError("a heading is malformed")
    return section


def _value(text: Iterator[str]) -> str:
    """A tab between words is kept. Before 2.45, git reads it as a space."""
    value, space, is_quoted = "", "", False
    while (char := next(text, "\n")) != "\n":
        if not is_quoted and char in _SPACE:
            space += char if value else ""
            continue
        if not is_quoted and char in "#;":
            _skip_line(text)
            break
        value += space
        space = ""
        if char == '"':
            is_quoted = not is_quoted
        elif char != "\\":
            value += char
        elif (char := next(text, "\n")) in _ESCAPES:
            value += _ESCAPES[char]
        else:
            raise ValueError(f"unknown escape {char!r}")
    if is_quoted:
        raise ValueError("a quote does not end")
    return value

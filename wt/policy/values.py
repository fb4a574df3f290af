"""What each kind of value may look like. Every function takes a node, and returns its meaning or refuses."""

from __future__ import annotations

import math
import posixpath
import re
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, cast

from wt import _hostnames
from wt.policy import wildcards
from wt.policy.nodes import Invalid, Node, closest

if TYPE_CHECKING:
    from wt.policy.model import PathMode

PATH_MODES = ("ro", "rw", "deny", "deny-write", "deny-rename")
CAPABILITIES = (
    *("AUDIT_CONTROL", "AUDIT_READ", "AUDIT_WRITE", "BLOCK_SUSPEND", "BPF", "CHECKPOINT_RESTORE", "CHOWN"),
    *("DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "FSETID", "IPC_LOCK", "IPC_OWNER", "KILL", "LEASE"),
    *("LINUX_IMMUTABLE", "MAC_ADMIN", "MAC_OVERRIDE", "MKNOD", "NET_ADMIN", "NET_BIND_SERVICE"),
    *("NET_BROADCAST", "NET_RAW", "PERFMON", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYSLOG", "SYS_ADMIN"),
    *("SYS_BOOT", "SYS_CHROOT", "SYS_MODULE", "SYS_NICE", "SYS_PACCT", "SYS_PTRACE", "SYS_RAWIO"),
    *("SYS_RESOURCE", "SYS_TIME", "SYS_TTY_CONFIG", "WAKE_ALARM"),
)

_TRUE, _FALSE = ("true", "yes", "on"), ("false", "no", "off")
_NUMBER = r"(?:[0-9]{1,19}(?:\.[0-9]{0,19})?|\.[0-9]{1,19})"
_NANOSECONDS = {"ns": 1, "us": 10**3, "\N{MICRO SIGN}s": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_DURATION_PART = f"({_NUMBER})({'|'.join(_NANOSECONDS)})"
_MODE_WORDS = {"read": "ro", "readonly": "ro", "read-only": "ro", "rx": "ro", "r": "ro", "denyread": "deny"}
_MODE_WORDS |= {"write": "rw", "allow": "rw", "rwx": "rw", "wr": "rw", "w": "rw"}
_ANY_MODE = "(?:" + "|".join(PATH_MODES) + ")"
_LONGEST_PATH = 4095
_DEEPEST_PATH = 64
_QUOTES = "\"'\u2018\u2019\u201c\u201d"


def boolean(node: Node) -> bool:
    word = node.text().lower()
    if word not in _TRUE + _FALSE:
        raise Invalid(node, "is not true or false", "write true or false")
    return word in _TRUE


def choice(*choices: str) -> Callable[[Node], str]:
    def parse(node: Node) -> str:
        if node.text() not in choices:
            fix = f"write {closest(node.text(), choices) or ' or '.join(choices)}"
            raise Invalid(node, f"is not one of {', '.join(choices)}", fix)
        return node.text()

    return parse


def count(node: Node) -> int:
    # YAML readers disagree on whether a leading zero means octal.
    if not re.fullmatch(r"0|[1-9][0-9]{0,8}", node.text()):
        digits = re.sub(r"[,_ ]|\.0+$", "", node.text()).lstrip("+0")
        nearest = digits if re.fullmatch(r"[0-9]{1,9}", digits) else ""
        raise Invalid(node, "is not a whole number below a billion", "write one, such as 512", nearest)
    return int(node.text())


def port(node: Node) -> int:
    text = node.text()
    if not re.fullmatch(r"[1-9][0-9]{0,4}", text) or int(text) > 65535:
        number = re.fullmatch(r".*:([1-9][0-9]{0,3})", text)
        fix = "write one number for each entry, such as 5432"
        raise Invalid(node, "is not a port from 1 to 65535", fix, number[1] if number else "")
    return int(text)


def duration(node: Node) -> int:
    """Go's syntax, in whole seconds. It rounds up, so that a short limit does not become none."""
    return _bounded(node, exact_duration(node), 1 << 32)


def exact_duration(node: Node) -> Fraction:
    text = node.text()
    if text != "0" and not re.fullmatch(f"(?:{_DURATION_PART}){{1,7}}", text):
        guess = re.sub(r"([hms])[a-z]+", r"\1", text.lower().replace(" ", ""))
        guess += "s" if guess[-1:].isdigit() else ""
        nearest = guess if re.fullmatch(f"(?:{_DURATION_PART}){{1,7}}", guess) else ""
        raise Invalid(node, "is not a duration with a unit", "write one such as 300s, 5m or 1h30m", nearest)
    parts = re.findall(_DURATION_PART, text)
    nanoseconds = sum(Fraction(number) * _NANOSECONDS[unit] for number, unit in parts)
    return Fraction(nanoseconds, 10**9)


def size(node: Node) -> int:
    """Bytes. Every unit is a power of 1024."""
    found = re.fullmatch(f"({_NUMBER}) *(?:([kmgt])i?)?b?", node.text(), re.IGNORECASE | re.ASCII)
    if not found or ("." in found[1] and not found[2]):
        raise Invalid(node, "is not a size", "write one such as 512MB, 2GB or 1.5GB")
    power = " kmgt".index((found[2] or " ").lower())
    return _bounded(node, Fraction(found[1]) * 1024**power, 1 << 62)


def _bounded(node: Node, amount: Fraction, most: int) -> int:
    if amount > most:
        raise Invalid(node, "is too large", "write a smaller limit, or remove it")
    return math.ceil(amount)


def domain(node: Node) -> str:
    text = node.text()
    if text.lower() in (*_TRUE, *_FALSE, "all", "any", "full", "none"):
        fix = 'list host names, or write "*" for any public host, or none by itself for no network'
        raise Invalid(node, "is not a host", fix)
    try:
        return _hostnames.canonical_pattern(text)
    except ValueError:
        raise _invalid_domain(node, text) from None


def _invalid_domain(node: Node, text: str) -> Invalid:
    if re.fullmatch(r"[0-9a-fA-F.:]+/[0-9]+", text):
        return Invalid(node, "is a range of addresses", "list each address")
    if re.search(r"\S[,; ]+\S", text):
        nearest = "[" + ", ".join(f'"{host}"' for host in re.split("[,; ]+", text) if host) + "]"
        return Invalid(node, "holds more than one host", "give each host its own entry", nearest)
    host = text.strip(" ,;" + _QUOTES).split("://")[-1].partition("/")[0].rpartition("@")[2]
    with_port = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]+)", host)
    host = re.sub(r"^(\.|\*+\.?)(?=.)", "*.", with_port[1] if with_port else host)
    try:
        nearest = _hostnames.canonical_pattern(host[:300].encode("idna").decode())
    except ValueError:
        nearest = ""
    if with_port and _hostnames.is_loopback(nearest):
        fix = "list the port under network.local_ports"
        return Invalid(node, "has a port", fix, f"network: {{local_ports: [{with_port[2]}]}}")
    problem = "has a port, but rules match the host alone" if with_port else "is not a host"
    fix = 'write a name such as example.com or "*.example.com", or an IP address'
    return Invalid(node, problem, fix, f'"{nearest}"' if "*" in nearest else nearest)


def variable(node: Node) -> str:
    text = node.text()
    if "=" in text:
        # What follows the sign is often a key.
        name = Node(text.partition("=")[0] + "=...", node.line)
        raise Invalid(name, "is an assignment", "list the name alone, and export the value before you run wt")
    if not re.fullmatch(r"\*|[A-Za-z_][A-Za-z0-9_]*", text):
        fix = 'give each variable its own entry, by its full name, or write "*" for all'
        raise Invalid(node, "is not a variable's name", fix, text[1:] if re.fullmatch(r"\$\w+", text) else "")
    return text


def path_rule(node: Node) -> tuple[PathMode, str]:
    if isinstance(node.value, dict) and len(node.value) == 1:
        ((key, value),) = node.value.items()
        if key.value in PATH_MODES and value.value is None:
            raise Invalid(key, "has no path", f"write one such as {key.value}:./data", harmless=True)
        written = Node(f"{key.value}: {value.value if isinstance(value.value, str) else 'PATH'}", node.line)
        nearest = str(written.value).replace(": ", ":", 1)
        raise Invalid(written, "has a space after the colon", "write MODE:PATH", nearest)
    text = node.text()
    if spaced := re.match(f"({_ANY_MODE})(?: +:?|[=;\uff1a]) *(.+)", text):
        raise Invalid(
            node, "needs a colon right after the mode", "write MODE:PATH", ":".join(spaced.groups())
        )
    mode, colon, rest = text.partition(":")
    if not colon or "/" in mode:
        mode, rest = "rw", text
    if mode not in PATH_MODES:
        meant = _MODE_WORDS.get(mode.lower()) or closest(mode, PATH_MODES)
        fix = f"start it with one of {', '.join(f'{known}:' for known in PATH_MODES)}"
        raise Invalid(node, "has an unknown mode", fix, meant and f"{meant}:{rest}")
    _check_path(node, rest, f"{mode}:")
    if mode == "deny":
        _check_pattern(node, rest)
    return cast("PathMode", mode), rest


def path(node: Node) -> str:
    _check_path(node, node.text(), "")
    return node.text()


def _check_path(node: Node, text: str, prefix: str) -> None:
    """Refuse what would name another file than its writer meant: a `deny` of that protects nothing."""
    if not text or len(text.encode()) > _LONGEST_PATH:
        raise Invalid(
            node, f"needs a path of 1 to {_LONGEST_PATH} bytes", f"write one such as {prefix}./data"
        )
    if text.count("/") > _DEEPEST_PATH:
        raise Invalid(node, f"is more than {_DEEPEST_PATH} directories deep", "name a directory above it")
    if (bare := text.strip(" " + _QUOTES)) != text:
        problem = "has spaces or quotes around its path"
        raise Invalid(node, problem, "remove them", prefix + bare if bare else "")
    if re.search(rf"[, ]{_ANY_MODE}:|[,;] *(~|\.*/)| ~/|,$", text):
        raise Invalid(node, "looks like more than one path", "give each its own line, with '- ' and no comma")
    if re.search(r"(^|/)\$[{A-Z]", text):
        home = re.sub(r"^\$(HOME\b|\{HOME\})", "~", text)
        fix = "write the path out; only ~ is expanded"
        raise Invalid(node, "holds a variable", fix, prefix + home if "$" not in home else "")
    if "*" in text and prefix != "deny:":
        directory = text.rstrip("*")
        nearest = prefix + directory if directory.endswith("/") and "*" not in directory else ""
        fix = "name a file or directory; it covers all beneath it"
        raise Invalid(node, "holds a wildcard, which only deny: takes", fix, nearest)
    if re.match(r"~[^/]", text):
        raise Invalid(node, "starts with a ~ that is not expanded", "write ~/PATH, or an absolute path")


def _check_pattern(node: Node, text: str) -> None:
    names = wildcards.split(text)[1].split("/")
    if ".." in names:
        raise Invalid(node, "has '..' after a wildcard", "write the path without it")
    if any("**" in name and name != "**" for name in names):
        fix = "write ** as a name by itself, as in deny:./**/*.key"
        raise Invalid(node, "has ** inside a name", fix)
    if "[[:" in text:
        raise Invalid(node, "names a class of characters", "list them, as in [0-9]")


def image(node: Node) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._/:@-]{0,511}", node.text()):
        raise Invalid(node, "is not an image's name", "write NAME or NAME:TAG")
    return node.text()


def container_path(node: Node) -> str:
    normal = "/" + posixpath.normpath(path(node)).lstrip("/")
    if not node.text().startswith("/") or normal == "/":
        raise Invalid(node, "is not an absolute path below /", "write one such as /mnt/project")
    return normal


def signing(node: Node) -> str:
    word = node.text().lower()
    if word in _FALSE:
        return ""
    if word in (*_TRUE, "auto"):
        return "auto"
    if not node.text().endswith(".pub"):
        raise Invalid(node, "is not off, auto or a public key's path", "name the key's .pub file")
    return path(node)


def capabilities(node: Node) -> tuple[str, ...]:
    return tuple(sorted({_capability(entry) for entry in node.items()}))


def _capability(node: Node) -> str:
    name = node.text().strip().upper().removeprefix("CAP_")
    if name not in CAPABILITIES:
        meant = closest(name, [known.lower() for known in CAPABILITIES], 0.7).upper()
        raise Invalid(node, "is not a capability", "name each one, as capabilities(7) does", meant)
    return name

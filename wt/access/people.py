"""Who a roost's user is to this wing, and which directories that gives them."""

from __future__ import annotations

import enum
import os
import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from wt._paths import is_within

Transport = Literal["relay", "direct", "http"]

HOMES = "user-homes"
# A local portal's one user, who is the wing's owner.
_LOCAL_USER = "local"
_ROLES = ("owner", "admin", "member")
# It names a directory.
_USER_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Rank(enum.Enum):
    STRANGER = enum.auto()
    MEMBER = enum.auto()
    ADMIN = enum.auto()
    # The person whose account runs the wing. An organisation's owner is only an ADMIN here.
    OWNER = enum.auto()


@dataclass(frozen=True)
class Remote:
    """Someone at a roost: whom it names, and the key that their handshake proved."""

    user_id: str
    email: str
    role: str
    key: bytes = b""
    # They hold a live token from the passkey ceremony.
    verified: bool = False
    # The terminal for which they have just answered a challenge.
    terminal: str = ""
    token: object = field(default=None, repr=False, compare=False)
    # The wing sets these two, and no envelope can. "" is the portal of the wing's own state directory.
    roost: str = ""
    transport: Transport = "relay"


@dataclass(frozen=True)
class People:
    # Each roost's address, with the user there who is the local owner.
    bindings: frozenset[tuple[str, str]] = frozenset()
    org: str = ""
    # It is the wing of `wt roost start`, which serves every account of that roost.
    shared_roost: bool = False
    # Emails, in lower case.
    admins: frozenset[str] = frozenset()
    # The entries of `paths` that name their members. The others are everyone's.
    members: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Holds each person's private HOME. It has no links in it.
    homes: str = ""

    @property
    def shared(self) -> bool:
        return bool(self.org) or self.shared_roost

    def rank(self, remote: Remote) -> Rank:
        role = remote.role or ("member" if self.shared_roost else "")
        if remote.user_id == _LOCAL_USER:
            return Rank.STRANGER if remote.roost or self.shared_roost else Rank.OWNER
        if not _USER_ID.fullmatch(remote.user_id) or role not in _ROLES:
            return Rank.STRANGER
        if (remote.roost, remote.user_id) in self.bindings:
            return Rank.OWNER
        # A direct channel outlasts the link that signalled it, but not the enrolment.
        has_left = remote.roost and remote.roost not in dict(self.bindings)
        if has_left or not self.shared:
            return Rank.STRANGER
        return Rank.ADMIN if role != "member" or folded(remote.email) in self.admins else Rank.MEMBER

    def home(self, remote: Remote) -> str:
        return os.path.join(self.homes, remote.user_id)

    def open_to(self, remote: Remote, paths: Sequence[str]) -> tuple[str, ...]:
        email, everywhere = folded(remote.email), self.rank(remote) is not Rank.MEMBER
        return tuple(path for path in paths if everywhere or email in self.members.get(path, (email,)))


@dataclass(frozen=True)
class Territory:
    """Where someone who is not the wing's owner may be. Its paths have no links in them."""

    home: str
    roots: tuple[str, ...]
    # The entries of `paths` that are other people's.
    closed: tuple[str, ...]

    @classmethod
    def of(cls, people: People, remote: Remote, paths: Sequence[str]) -> Territory:
        # --paths replaces the file's entries, and one that names its members may lie inside the new ones.
        own = people.open_to(remote, known := (*paths, *people.members))
        closed = tuple(dict.fromkeys(os.path.realpath(path) for path in known if path not in own))
        # Whoever can write the directory above an entry could have made it a link to anywhere.
        roots = (path for path in paths if os.path.realpath(path) == path and path not in closed)
        return cls(people.home(remote), tuple(dict.fromkeys(roots)), closed)

    def root(self, directory: str) -> str:
        """The deepest entry that holds it decides. "" if that is another's, or there is none."""
        holding = (each for each in (self.home, *self.roots, *self.closed) if is_within(directory, each))
        deepest = max(holding, key=len, default="")
        return "" if deepest in self.closed else deepest


def folded(email: str) -> str:
    """Only ASCII is folded: Unicode's rules would make the Kelvin sign another person's K."""
    return email.translate(_TO_LOWER)

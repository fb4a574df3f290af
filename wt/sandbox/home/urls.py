"""Takes passwords and tokens out of addresses. On the launch path."""

from __future__ import annotations

# What parts the entries of a list, as in GOPROXY and UV_INDEX.
_SEPARATORS = ",| \t\r\n\"'"


def without_credentials(text: str) -> str:
    """Every URL in the text loses its user, password and query. SSH keeps its user, which is no secret."""
    cleaned, *pieces = text.split("://")
    while pieces:
        piece = pieces.pop(0)
        authority = piece.partition("/")[0]
        port = authority.rpartition("@")[2].rpartition("]")[2].partition(":")[2]
        # What is no port is the start of a password in which a slash was not escaped.
        is_cut_short = not _up_to_separator(port).isdigit() and port != ""
        while is_cut_short and "@" not in piece and "@" in "".join(pieces):
            piece += "://" + pieces.pop(0)
        user = (piece if is_cut_short else authority).rpartition("@")[0]
        if user and (":" in user or not cleaned.endswith("ssh")):
            piece = piece[len(user) + 1 :]
        url = _up_to_separator(piece)
        cleaned += "://" + url.partition("?")[0] + piece[len(url) :]
    return cleaned


def _up_to_separator(text: str) -> str:
    return text[: min((text.find(char) for char in _SEPARATORS if char in text), default=len(text))]

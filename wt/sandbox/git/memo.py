"""Answers that took git to find, kept for the project's next start."""

from __future__ import annotations

import marshal
import os
from zlib import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from wt.sandbox.session import Session


class Memo:
    def __init__(self, session: Session, *question: object) -> None:
        self._question = repr(question)
        self._file = f"{session.project.directory}/git-{crc32(repr(question[:2]).encode()):08x}"

    def recall(self) -> Any:
        """None unless the same question was the last with its first two parts."""
        try:
            with open(self._file, "rb") as file:
                checksum, body = file.read(4), file.read()
        except OSError:
            return None
        question, answer = marshal.loads(body) if checksum == crc32(body).to_bytes(4) else ("", None)
        return answer if question == self._question else None

    def keep(self, answer: Any) -> None:
        body = marshal.dumps((self._question, answer))
        with open(f"{self._file}.{os.urandom(4).hex()}", "wb") as file:
            file.write(crc32(body).to_bytes(4) + body)
        os.replace(file.name, self._file)

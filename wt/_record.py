"""Frozen records for the launch path, where importing dataclasses would cost a quarter of a start."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self, dataclass_transform
else:

    def dataclass_transform(**_options: object) -> object:
        return lambda cls: cls


@dataclass_transform(frozen_default=True)
class Record:
    """Annotate fields as in a dataclass. Instances compare by value and cannot be changed."""

    def __init_subclass__(cls) -> None:
        cls._fields = tuple(cls.__annotations__)  # type: ignore[attr-defined]

    def __init__(self, *values: Any, **named: Any) -> None:
        cls = type(self)
        fields: tuple[str, ...] = cls._fields  # type: ignore[attr-defined]
        given = dict(zip(fields[: len(values)], values, strict=True), **named)
        for field in fields:
            self.__dict__[field] = given.pop(field) if field in given else getattr(cls, field)
        if given:
            raise TypeError(f"{cls.__name__} has no field {next(iter(given))!r}")

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self.__dict__ | changes)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen")

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__.values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.__dict__.items())
        return f"{type(self).__name__}({fields})"

"""Response headers: ordered, repeatable, case-insensitive, and parsed only when asked."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping


class Headers(Mapping[str, str]):
    """A read-only mapping, in which a repeated field reads as its values joined by commas."""

    __slots__ = ("_lowered", "block", "sets_cookie")

    def __init__(self, block: str = "") -> None:
        """`block` has a line feed before each `Name:value`, and is Latin-1 like the wire."""
        self.block = block
        self._lowered = block.lower()
        self.sets_cookie = "\nset-cookie:" in self._lowered

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> Headers:
        """Headers from names and values. Text beyond Latin-1 stands as its UTF-8 bytes."""
        lines = [f"\n{name}:" + value.replace("\n", " ").strip(" \t\r") for name, value in pairs]
        block = "".join(lines)
        if not block.isascii():
            block = "".join(
                line if max(line) <= "\xff" else line.encode(errors="replace").decode("latin-1")
                for line in lines
            )
        return cls(block)

    def get_list(self, name: str) -> list[str]:
        """Each value of a field, in order."""
        needle = f"\n{name.lower()}:"
        values = []
        start = self._lowered.find(needle)
        while start >= 0:
            start += len(needle)
            end = self.block.find("\n", start)
            values.append(self.block[start:end] if end >= 0 else self.block[start:])
            start = self._lowered.find(needle, start)
        return values

    def members(self, name: str) -> list[str]:
        """The lower-cased members of a comma-separated field, over all its lines."""
        members = ",".join(self.get_list(name)).lower().split(",")
        return [stripped for member in members if (stripped := member.strip())]

    def multi_items(self) -> list[tuple[str, str]]:
        """Every line as a name and a value, repeats included."""
        parts = [line.partition(":") for line in self.block.split("\n")[1:]]
        return [(name, value) for name, _, value in parts]

    def without(self, lowered_names: Collection[str]) -> Headers:
        lines = zip(self.block.split("\n"), self._lowered.split("\n"), strict=True)
        kept = [line for line, low in lines if low.partition(":")[0] not in lowered_names]
        return Headers("\n".join(kept))

    def plus(self, pairs: Iterable[tuple[str, str]]) -> Headers:
        return Headers(self.block + Headers.of(pairs).block)

    def replacing(self, pairs: Collection[tuple[str, str]]) -> Headers:
        present = {name.lower() for name, _ in pairs if name in self}
        return (self.without(present) if present else self).plus(pairs)

    def get(self, name: str, default: str | None = None) -> str | None:  # type: ignore[override]
        values = self.get_list(name)
        return ", ".join(values) if values else default

    def __getitem__(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise KeyError(name)
        return value

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and f"\n{name.lower()}:" in self._lowered

    def __iter__(self) -> Iterator[str]:
        return iter({name.lower(): name for name, _ in self.multi_items()}.values())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Headers({self.multi_items()!r})"

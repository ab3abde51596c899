"""The names that a function's code uses, and a hash of what it does."""

from __future__ import annotations

import dis
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from types import CodeType

from fetchonce.integrations.scrapy.objects.anatomy import in_fixed_order

_BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr"})
_ANY_NAME = frozenset({"vars", "__dict__", "attrgetter", "methodcaller", "eval", "exec"})


@dataclass
class Usage:
    """What one function, with those inside it, refers to."""

    attributes: set[str] = field(default_factory=set)
    of_others: set[str] = field(default_factory=set)
    """The attributes that it reads from anything but `self`, or the `other` of a comparison."""
    prefixes: set[str] = field(default_factory=set)
    """How the attributes begin whose names it computes. The empty one stands for any."""
    globals: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    digest: str = ""
    """Without line numbers. A notebook has no source files, and a file can change once loaded."""

    def include(self, other: Usage) -> None:
        self.attributes |= other.attributes
        self.of_others |= other.of_others
        self.prefixes |= other.prefixes
        self.globals |= other.globals
        self.imports |= other.imports
        self.texts |= other.texts


@lru_cache(maxsize=4096)
def usage_of(code: CodeType) -> Usage:
    usage = Usage()
    instructions = [i for i in dis.get_instructions(code) if i.opname != "PUSH_NULL"]
    for place, instruction in enumerate(instructions):
        name = instruction.argval
        if instruction.opcode not in dis.hasname:
            continue
        if name == "open" and _appends(instructions[place:]):
            continue  # `effects` sees to it that the lines are there.
        if instruction.opname == "IMPORT_NAME":
            usage.imports.add(name)
        elif instruction.opname.endswith(("_GLOBAL", "_NAME")):
            usage.globals.add(name)
        else:
            usage.attributes.add(name)
            owner = instructions[place - 1].argval
            if instruction.opname != "STORE_ATTR" and owner not in ("self", "other"):
                usage.of_others.add(name)
        if name in _ANY_NAME:
            usage.prefixes.add("")
        elif name in _BY_NAME:
            usage.prefixes.add(_start_of_name(instructions[place + 1 : place + 3]))

    constants: list[object] = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = usage_of(constant)
            usage.include(inner)
            constant = inner.digest
        elif isinstance(constant, frozenset):
            constant = in_fixed_order(constant)
        elif isinstance(constant, str):
            usage.texts.add(constant)
        constants.append(constant)
    described = (code.co_code, code.co_names, code.co_varnames, constants)
    usage.digest = sha256(ascii(described).encode()).hexdigest()
    return usage


def _appends(call: list[dis.Instruction]) -> bool:
    """Whether the line that these begin on names a mode that only adds to a file."""
    lines = [step.positions and step.positions.lineno for step in call]
    return any(
        step.opname == "LOAD_CONST" and step.argval in ("a", "at", "ab") and line == lines[0]
        for step, line in zip(call, lines, strict=True)
    )


def _start_of_name(arguments: list[dis.Instruction]) -> str:
    """The known beginning of the name in `getattr(self, "parse_" + kind)`, or nothing."""
    match arguments:
        case [owner, name] if name.opname == "LOAD_CONST" and isinstance(name.argval, str):
            if owner.opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
                return name.argval.partition("%")[0].partition("{")[0]
    return ""

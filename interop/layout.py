"""Where the host expects a log, and how it frames one. Written apart from the crate, which it is to check."""

import json
import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import zstandard

Row = dict[str, Any]


def frame(text: bytes) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True, write_content_size=False).compress(text)


def header_of(log: Path) -> Row:
    """What can be read of the header, with stand-ins for the members that a path needs."""
    header: Row = {"id": "unnamed", "version": 4}
    with (
        suppress(ValueError, TypeError, AttributeError, zstandard.ZstdError),
        zstandard.open(log) if log.suffix == ".zstd" else log.open("rb") as stream,
    ):
        first = b""
        # Reading further could run into damage that lies after the header.
        while (byte := stream.read(1)) not in (b"", b"\n"):
            first += byte
        stated = json.loads(first.decode(errors="replace"))
        header |= {key: stated[key] for key in ("id", "cwd") if isinstance(stated.get(key), str) and stated[key]}
        if type(stated.get("version")) is int and stated["version"] >= 0:
            header["version"] = stated["version"]
    return header


def place(root: Path, header: Row, *, is_compressed: bool) -> Path:
    """The log's path in the store at `root`. Its folders are made."""
    project = "_no-cwd"
    if "cwd" in header:
        name = escaped("-".join(re.split(r"[/\\:]+", header["cwd"]))).lstrip("-") or "root"
        project = f"--{name:.251}--"
    folder = root / project / re.sub(r"^\.\.?$", lambda dots: "~002E" * len(dots[0]), escaped(header["id"]))
    folder.mkdir(parents=True, exist_ok=True)
    generation = f".v{header['version']}" if header["version"] else ""
    return folder / f"session{generation}.jsonl{'.zstd' if is_compressed else ''}"


def escaped(name: str) -> str:
    def code_units(match: re.Match[str]) -> str:
        utf16 = match[0].encode("utf-16-le", "surrogatepass")
        return "".join(f"~{unit:04X}" for (unit,) in struct.iter_unpack("<H", utf16))

    return re.sub(r"[^\w.-]+", code_units, name, flags=re.ASCII)

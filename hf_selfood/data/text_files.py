"""From bytes to lines, compressed or not, and the formats that have a text on each line."""

import codecs
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import chardetng_py

from .options import MAX_LINE_CHARACTERS, DataOptions, flag
from .table import Table, labelled_table, numbered

File = Path | zipfile.Path
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".lzma": "lzma", ".zst": "zstd", ".lz4": "lz4"}
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_BLOCK = 1 << 20
_UNDECODED = re.compile("[\udc80-\udcff]")
# UTF-8's accents, punctuation and emoji, or two of its other characters in a row.
_UTF8 = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x9e][\x80-\xbf]|\xf0\x9f"
    rb"|(?:[\xc6-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){2}"
)
# Windows-1252's pound sign, and the accent of "naive". In English text they would pass for Polish or Baltic letters.
_ENGLISH_SIGN = re.compile(rb"(?<![\x80-\xff])[\xa3\xef](?![\x80-\xff])")


def open_bytes(path: Path, mode: str = "rb") -> Any:
    """The file, through the compression that its name ends in."""
    import fsspec

    name = fsspec.utils.infer_compression(path.name)
    return fsspec.core.OpenFile(fsspec.filesystem("file"), str(path), mode, compression=name)


@contextmanager
def reading(file: File) -> Iterator[IO[bytes]]:
    """The decompressed bytes of a file, which may lie in a zip."""
    with file.open("rb") as stream:
        if (compression := COMPRESSIONS.get(file.suffix.lower())) is None:
            yield stream
            return
        from fsspec.compression import compr

        if compression not in compr:
            raise OSError(f"no {compression} library is installed. Decompress it first.")
        with compr[compression](stream, mode="rb") as decompressed:
            yield decompressed


class TextFile:
    """A file's text, which can be read more than once."""

    def __init__(self, path: File, name: str, options: DataOptions) -> None:
        self.path, self.name = path, name
        try:
            self.encoding = codecs.lookup(options.encoding or self._encoding()).name
        except LookupError:
            raise ValueError(f"{options.encoding!r} is no known encoding. Correct {flag('encoding')}.") from None

    def _lines_beyond_ascii(self) -> bytes:
        sample, unbroken = b"", 0
        with reading(self.path) as stream:
            while len(sample) < _BLOCK and unbroken < MAX_LINE_CHARACTERS and (block := stream.read(_BLOCK)):
                block += stream.readline(_BLOCK)
                unbroken = 0 if b"\n" in block else unbroken + len(block)
                if not block.isascii():
                    sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        return sample

    def _encoding(self) -> str:
        sample = self._lines_beyond_ascii()
        if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if sample.startswith(codecs.BOM_UTF8):
            return "utf-8-sig"
        if not sample or _UTF8.search(sample):  # a stray byte is then reported with its line, and garbles no other
            return "utf-8"
        sample = _ENGLISH_SIGN.sub(b"\x85", sample)
        guess = chardetng_py.detect(sample, allow_utf8=True)
        if guess.lower() == "utf-8":
            return guess
        if sample.decode(guess, "replace") != sample.decode("cp1252", "replace"):  # code pages share many accents
            raise ValueError(
                f"{self.name} is not UTF-8. If it is {guess}, as it seems, give {flag('encoding', guess)}."
            )
        return "cp1252"

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        with reading(self.path) as stream:
            try:
                yield io.TextIOWrapper(stream, self.encoding, errors="surrogateescape", newline="")
            except UnicodeError:
                raise self._undecodable(self.name) from None

    def _undecodable(self, where: str) -> ValueError:
        return ValueError(
            f"{where} is not {self.encoding} text. Mend it, or name its encoding with {flag('encoding')}."
        )

    def _checked(self, text: str, line: int) -> str:
        if not text.isascii() and (bad := _UNDECODED.search(text)):
            line += text.count("\n", 0, bad.start())
            raise self._undecodable(f"{self.name}, line {line}")
        return text.removeprefix("\ufeff")  # on any line, since joined files keep theirs

    def start(self, characters: int = _BLOCK) -> str:
        """The first characters, from which to tell the format."""
        with self._open() as stream:
            text = stream.read(characters)
        if 4 * text[:1000].count("\0") > len(text[:1000]):  # UTF-16 with no byte-order mark, or no text at all
            raise self._undecodable(self.name)
        return text.removeprefix("\ufeff")

    def whole(self, limit: int) -> str:
        """All of the text. A file of more than `limit` bytes is refused before any of it is kept."""
        with reading(self.path) as stream:
            size = 0
            while block := stream.read(_BLOCK):
                if (size := size + len(block)) > limit:
                    raise ValueError(
                        f"{self.name} is past the limit of {limit:,} bytes for a file that is read whole. "
                        "JSON Lines, CSV and Parquet may be of any size."
                    )
        with self._open() as text:
            return self._checked(text.read(), 1)

    def __iter__(self) -> Iterator[str]:
        with self._open() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise ValueError(
                        f"{self.name}, line {number} is past the limit of {MAX_LINE_CHARACTERS:,} characters."
                    )
                yield self._checked(line, number)


def read_lines(file: TextFile) -> Table:
    """One text a line. Blank lines are rows too, so that output lines up with input."""
    records = numbered(({"text": line.rstrip("\r\n")} for line in file if line), "line", 1)
    return Table(file.name, ["text"], records, fixed=True, notes=["a text on each line"])


def read_fasttext(file: TextFile) -> Table:
    def rows() -> Iterator[tuple[str, str, str | list[str] | None]]:
        for place, line in numbered(file, "line", 1):
            if line.strip():
                labels = list(dict.fromkeys(FASTTEXT_LABEL.findall(line)))
                text = FASTTEXT_LABEL.sub("", line).strip().removeprefix(", ")  # as fastText's own data sets have it
                yield place, text, labels[0] if len(labels) == 1 else labels or None

    table = labelled_table(file.name, rows(), "fastText lines")
    table.partly_labelled = True
    return table

"""From a file's bytes to its lines."""

import codecs
from collections.abc import Iterator

import webencodings

from microbp.tables.doubt import Doubt

MAX_LINE = 2_000_000  # characters
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how .xlsx and .ods files start, and .xls


def text_of(content: bytes, encoding: str) -> str:
    """The text, with every line ending in \\n. A byte-order mark overrules `encoding`."""
    if content.startswith(WORKBOOKS):
        raise ValueError("it is a workbook or a zip archive, not text. Save the sheet as CSV")
    try:
        "a".encode(encoding)  # which refuses codecs that are not for text, such as base64
    except (LookupError, UnicodeError):
        raise Doubt(f"there is no text encoding {encoding!r}", "encoding") from None
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    advice = "Save it as CSV in UTF-8, or name its encoding"
    try:
        text: str = webencodings.decode(content, codec, errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Doubt(f"line {line} is not {error.encoding} text. {advice}", "encoding") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Doubt(f"line {line} holds a NUL, which is not text. {advice}", "encoding")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def lines_of(text: str) -> Iterator[str]:
    """One line at a time, since a list of them all would double the memory needed."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if end - start > MAX_LINE:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} characters")
        yield text[start:end]
        start = end

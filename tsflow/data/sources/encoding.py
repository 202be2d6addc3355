"""A file's bytes as text."""

import re

from tsflow.core.errors import InputError, listing

_WESTERN = ("utf_8", "utf_16", "cp1252")  # in the order of preference
# Without cp1250 and cp1254, for which the library takes Western names and pound signs.
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "gb18030", "big5", "cp932", "cp949")


def decode(data: bytes, label: str, encoding: str | None) -> tuple[str, str]:
    """The text, and what the user is told of its encoding: nothing of UTF-8."""
    is_inferred, encoding = not encoding, encoding or _encoding_of(data, label)
    try:
        text = data.decode(encoding)
        if text.count("\0", 0, 1000) > len(text[:1000]) // 10:
            raise UnicodeError
    except UnicodeError:
        raise InputError(
            f"{label} is not text in {encoding}.",
            "If it is text, name its encoding in dataset.encoding, such as utf-16-le or shift_jis.",
            key="dataset.encoding",
        ) from None
    if is_inferred and not encoding.startswith("utf"):
        encoding += " (inferred: dataset.encoding sets it)"
    return text.removeprefix("\ufeff"), "" if encoding == "utf-8" else encoding


def _encoding_of(data: bytes, label: str) -> str:
    if data.isascii():  # spares the import
        return "utf-8"
    from charset_normalizer import from_bytes

    # The library judges prose: digits drown a table's few names, and a column of euros looks Cyrillic.
    # So it is shown the words that leave ASCII for good, and without any it considers no other script.
    words = b"" if b"\0" in data else b" ".join(dict.fromkeys(re.findall(rb'[\x80-\xff]{3}[^\s,;"]*', data)))
    sample, considered = ((words + b" ") * 5, _WESTERN + _OTHER_SCRIPTS) if words else (data, _WESTERN)
    matches = from_bytes(sample, cp_isolation=[*considered], threshold=float("inf"))
    names = [match.encoding for match in matches]
    if "utf_8" in names or not words:
        return min(names, key=considered.index, default="utf_8").replace("_", "-")
    if names and (matches[0].coherence or names[0] == "cp1252"):
        return names[0]
    raise InputError(
        f"{label} is not in UTF-8, and no language shows which encoding it has.",
        f"Save it as UTF-8, or set dataset.encoding: perhaps {listing(names or _OTHER_SCRIPTS, 8)}.",
        key="dataset.encoding",
    )

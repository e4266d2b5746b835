"""Entry names for prompts that come with a free-text title."""

import hashlib
import re
import unicodedata

# Leaves room for a digest and a counter within a name's 100 characters.
_LONGEST_STEM = 80
_VALID = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")


def is_name(title: str) -> bool:
    return bool(_VALID.fullmatch(title.strip().lower()))


def slug(title: str) -> str:
    """A valid name. Where words would be lost, a digest of the title keeps different titles apart."""
    if is_name(title):
        return title.strip().lower()
    folded = unicodedata.normalize("NFKD", title.strip().casefold())
    letters = "".join(each for each in folded if not unicodedata.combining(each) and each not in "'’")
    stem = "-".join(re.findall(r"[a-z0-9]+(?:[._][a-z0-9]+)*", letters))
    # C, C# and C++ are three titles.
    lost = re.search(r"\w[#+]", letters) or any(each.isalnum() and not each.isascii() for each in letters)
    if stem and not lost and len(stem) <= _LONGEST_STEM:
        return stem
    digest = hashlib.sha256(folded.encode(errors="replace")).hexdigest()[:6]
    return f"{stem[:_LONGEST_STEM].rstrip('-._') or 'prompt'}-{digest}"


def numbered(name: str, count: int) -> str:
    """`name`, `name-2`, `name-3` and so on."""
    suffix = f"-{count}" if count > 1 else ""
    return name[: 100 - len(suffix)] + suffix


def abridged(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")

"""A running Langfuse: every version of every prompt, through its public API."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
from msgspec import UNSET

from imprint_client.errors import ErrorCode, Invalid, Unavailable
from imprint_client.network import open_client, retry_after
from imprint_core import jsontext
from imprint_core.content.langfuse import to_content
from registry.transfer.items import Found, History, Item, refused, unreadable
from registry.transfer.readers.base import mark_history

PROMPTS = "api/public/v2/prompts"
PAGE_SIZE = 100
AT_ONCE = 6
ATTEMPTS = 5
LONGEST_PAUSE = 60


def read(
    url: str, public_key: str, secret_key: str, progress: Callable[[int, int], None] = lambda *_: None
) -> Iterator[Found]:
    """`progress` gets how many versions have been fetched, and of how many."""
    try:
        host = urlsplit(url).hostname
        client = open_client(httpx.Client, base_url=url, auth=(public_key, secret_key), timeout=30)
    except (httpx.InvalidURL, ValueError):
        raise unreadable("Langfuse's address must look like https://cloud.langfuse.com.") from None
    with client, ThreadPoolExecutor(AT_ONCE) as pool:
        source = _Langfuse(client, f"Langfuse at {host}")
        listed = source.versions()
        wanted = [(name, each, each == numbers[-1]) for name, numbers in listed.items() for each in numbers]
        fetched: list[Found] = []
        # In slices, so that a failure leaves little to wait for.
        for start in range(0, len(wanted), 10 * AT_ONCE):
            fetched += pool.map(lambda each: source.version(*each), wanted[start : start + 10 * AT_ONCE])
            progress(len(fetched), len(wanted))
    remaining = iter(fetched)
    for numbers in listed.values():
        versions = list(islice(remaining, len(numbers)))
        mark_versions(versions)
        yield from versions


def to_item(source: str, version: dict[str, Any], current: bool) -> Found:
    """`version` is as the API gives it, and as an export lists it."""
    try:
        return Item(
            source=source,
            langfuse_name=version["name"],
            content=to_content(version["type"], version["prompt"], version.get("config")),
            integers=[version["version"]],
            # Here, as there, `latest` is not a label that anyone moves.
            labels=[label for label in version.get("labels") or () if label != "latest"],
            tags=version.get("tags") or [],
            note=version.get("commitMessage") or UNSET,
            published_at=version.get("createdAt") or UNSET,
            current=current,
        )
    except Invalid as error:
        return refused(source, error)
    except TypeError:
        return refused(source, "Its labels must be a list.")


def mark_versions(versions: list[Found], complete: bool = True) -> None:
    """Marks one prompt's versions as its history. Only a complete one shows that a label was removed."""
    items = [each for each in versions if isinstance(each, Item)]
    labels = [label for item in items for label in item.labels]
    known = complete and len(items) == len(versions)
    mark_history(items, History(length=len(versions)), labels if known else UNSET)


class _Langfuse:
    def __init__(self, client: httpx.Client, name: str) -> None:
        self.client, self.name = client, name

    def versions(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for page in count(1):
            try:
                answer = self._get(PROMPTS, page=page, limit=PAGE_SIZE)
                known = len(found)
                found |= {str(each["name"]): sorted(map(int, each["versions"])) for each in answer["data"]}
                if page >= answer["meta"]["totalPages"] or len(found) == known:
                    break
            except (Invalid, LookupError, TypeError, ValueError) as error:
                cause = f" {error}" if isinstance(error, Invalid) else ""
                raise unreadable(f"{self.name} gave no list of prompts. Check its address.{cause}") from None
        if not found:
            raise unreadable(f"{self.name} has no prompts in the project of these keys.")
        return dict(sorted(found.items()))

    def version(self, name: str, number: int, current: bool) -> Found:
        source = f"{name}, version {number}"
        try:
            # Unresolved, a composed prompt keeps the tags that become its includes.
            answer = self._get(f"{PROMPTS}/{quote(name, safe='')}", version=number, resolve="false")
            if (answer["name"], answer["version"]) != (name, number):
                raise unreadable("Langfuse answered with another prompt or version.")
            return to_item(source, answer, current)
        except Invalid as error:
            return refused(source, error)
        except (LookupError, TypeError):
            return refused(source, "Langfuse's answer is not a prompt.")

    def _get(self, path: str, **query: int | str) -> Any:
        """Raises Invalid for a fault of this one request, and Unavailable for one that would repeat."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                response = self.client.get(path, params=query)
            except httpx.HTTPError as error:
                raise self._unavailable(f"does not answer ({type(error).__name__})") from None
            if response.status_code not in (429, 502, 503, 504):
                break
            if attempt == ATTEMPTS:
                raise self._unavailable(f"answered {response.status_code} {ATTEMPTS} times in a row")
            asked = retry_after(response.headers.get("Retry-After"))
            time.sleep(min(attempt if asked is None else asked, LONGEST_PAUSE))
        if response.status_code in (401, 403):
            raise self._unavailable("does not accept these keys")
        if response.status_code != 200:
            raise unreadable(f"Langfuse answered {response.status_code}: {response.text[:200]}")
        return jsontext.loads(response.content, envelope=1)

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(ErrorCode.LANGFUSE_UNAVAILABLE, f"{self.name} {cause}. Nothing was imported.")

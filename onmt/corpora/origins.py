"""Where a corpus is published, and downloading it from there."""

import hashlib
import http.client
import logging
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from onmt.errors import UserError
from onmt.files import atomic_write
from onmt.paths import exists
from onmt.progress import progress_bar

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60
MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Address:
    """An archive or a file that is published at a fixed address."""

    url: str
    md5: str | None = None

    def locate(self) -> Address:
        return self


@dataclass(frozen=True)
class SacreBleu:
    """A test set whose address and checksum sacreBLEU knows."""

    id: str

    def locate(self) -> Address:
        from sacrebleu.dataset import DATASETS  # slow, and the recipes are imported for -h

        dataset = DATASETS[self.id]
        assert dataset.data and dataset.md5
        return Address(dataset.data[0], dataset.md5[0])


@dataclass(frozen=True)
class ByHand:
    """An archive with no address that a program can fetch."""

    archive: str
    page: str

    def locate(self) -> Address:
        raise UserError(f"Download {self.archive} from {self.page} with a browser, and give its folder as -from.")


Origin = Address | SacreBleu | ByHand


def download(origin: Origin, folder: Path, mirror: str | None) -> Path:
    """The origin's file in `folder`, which is fetched unless it is there."""
    address = origin.locate()
    path = urllib.parse.urlsplit(address.url).path
    target = folder / path.strip("/").replace("/", "_")  # each year of WMT has a test.tgz
    if not exists(target):
        url = mirror.rstrip("/") + path if mirror else address.url
        logger.info("Downloading %s", url)
        _fetch(url, target, address.md5)
    return target


def _fetch(url: str, target: Path, md5: str | None) -> None:
    def failure(reason: object) -> UserError:
        return UserError(
            f"Cannot download {url}: {reason}. Try again, name a mirror with -url, "
            "give files that you have with -from, or leave this set out with -only."
        )

    digest = hashlib.md5(usedforsecurity=False)
    with atomic_write(target) as stream, progress_bar() as progress:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                task = progress.add_task("MB", total=response.length and response.length / MEGABYTE)
                while block := response.read(MEGABYTE):
                    stream.write(block)
                    digest.update(block)
                    progress.advance(task)
                if response.length:
                    raise failure(f"the connection closed with {response.length:,} bytes to go")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise failure(error) from error
        if md5 and digest.hexdigest() != md5:
            raise failure(f"its MD5 is {digest.hexdigest()}, not the published {md5}")

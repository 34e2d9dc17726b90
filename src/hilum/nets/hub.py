"""Getting weights from the Hugging Face hub, without a long wait when it cannot be reached."""

import logging
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError

from hilum.nets.registry import BackboneEntry

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

# Some mirrors ask their users to set this timeout to decades, which overflows as a connection is opened.
LONGEST_WAIT = 24 * 60 * 60
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)


def fetch_weights(entry: BackboneEntry) -> Path | None:
    """The entry's file, from the cache or else the hub. None means that the hub has no file of that name."""
    cached = try_to_load_from_cache(entry.repository, entry.file, revision=entry.revision)
    if isinstance(cached, str):
        return Path(cached)
    if cached is not None:  # the cache remembers that there is no such file
        return None
    # Offline, this one request fails at once, whereas a download would retry for a minute.
    with suppress(EntryNotFoundError):
        url = hf_hub_url(entry.repository, entry.file, revision=entry.revision)
        get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    try:
        return Path(hf_hub_download(entry.repository, entry.file, revision=entry.revision))
    except EntryNotFoundError:
        return None

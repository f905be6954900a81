"""Finding a model's config on the Hub, and saying why it could not be had."""

from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RemoteEntryNotFoundError

from vitdemo.errors import InputError, ModelUnavailable

USUAL = "config.json"
LOG_IN = "It is gated or private, or the name is wrong. Accept its terms, and run `hf auth login`"
REASONS = {401: LOG_IN, 403: LOG_IN, 429: "The Hub has had too many requests. Try again soon"}


def config_of(source: str, files: tuple[str, ...]) -> tuple[Path, str]:
    """The first of these files that the model has, and the source to load it from."""
    for file in sorted(files, key=lambda file: file != USUAL):
        try:
            get_hf_file_metadata(hf_hub_url(source, file))
        except RemoteEntryNotFoundError:
            continue
        except Exception:  # whatever the Hub's HTTP client raises
            for each in files:
                cached = try_to_load_from_cache(source, each)
                # By its Hub id, transformers would retry each optional file for 23 s.
                if isinstance(cached, str):
                    return Path(cached), str(Path(cached).parent)
            raise
        return Path(hf_hub_download(source, file)), source
    raise InputError(
        f"huggingface.co/{source} has no {USUAL}. Download its weights, and give those."
    )


def unavailable(name: str, source: str, error: Exception) -> ModelUnavailable | None:
    """None if the error is not that of a download."""
    causes = list(_causes(error))
    from_client = any(type(each).__module__.startswith(("httpx", "httpcore")) for each in causes)
    is_missing = not Path(source).exists() and isinstance(error, OSError | HFValidationError)
    if not (from_client or is_missing):
        return None
    statuses = (each.response.status_code for each in causes if isinstance(each, HfHubHTTPError))
    reason = REASONS.get(next(statuses, 0), "Check the name and your connection")
    return ModelUnavailable(
        f"{name} could not be downloaded from huggingface.co/{source}. {reason}, or copy its files "
        "to a folder and give that as the model."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__

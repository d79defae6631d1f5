"""A store's cache folder, as a whole."""

from contextlib import suppress
from pathlib import Path

from skilltrail.projections.folders.atomic import remove_tree
from skilltrail.projections.search.cache import SegmentCache
from skilltrail.projections.search.inputs import is_held
from skilltrail.projections.views import Views


def search_folder(cache: str) -> Path:
    """Where the search index is kept."""
    return Path(cache, "search")


def clear_cache(cache: str, views: Views) -> None:
    """Leaves only what takes long to make again, and was made from content that the history still holds."""
    for path in list(Path(cache).glob("*")):
        if path == search_folder(cache):
            SegmentCache(path).keep_only(lambda version: is_held(version, views))
        elif path.is_dir():
            remove_tree(str(path))
        else:
            with suppress(OSError):
                path.unlink()

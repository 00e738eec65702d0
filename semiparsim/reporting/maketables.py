"""Put maketables' reader of plug-ins first for our results. It would take them for statsmodels' own."""

import functools
import sys
from typing import Any


def register_with_maketables(results_class: type) -> None:
    """Register a reader if the user has imported maketables, which is slow to import."""
    extractors = sys.modules.get("maketables.extractors")
    if hasattr(extractors, "PluginExtractor"):  # its first releases take no plug-ins
        _register(extractors, results_class)


@functools.cache
def _register(extractors: Any, results_class: type) -> None:
    reader = extractors.PluginExtractor()
    reader.can_handle = lambda model: isinstance(model, results_class)
    # Its public function appends, behind the reader of anything that has params. Should this private list
    # go, tables lose their extra rows, and nothing fails.
    getattr(extractors, "_EXTRACTOR_REGISTRY", []).insert(0, reader)

"""The arguments of ``from_formula`` as they were at the call, from which a model can be built again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from semiparsim.data import build
from semiparsim.data.model_data import ModelData
from semiparsim.formula.environment import Environment
from semiparsim.frames.containers import detached
from semiparsim.frames.table import Table


@dataclass(frozen=True)
class Recipe:
    """It shares no container with the caller, and it pickles."""

    formula: str
    table: Table
    namespace: Environment  # only the names that the formula reads
    subset: Any
    options: build.Options

    @classmethod
    def first_build(
        cls, formula: str, data: Any, namespace: Mapping[str, Any], subset: Any, options: build.Options
    ) -> tuple[Recipe, ModelData]:
        """Build the data, and keep what that took."""
        table = Table.of(data, f"{formula} {options.observed}" if options.observed else formula).detached()
        held = ("weights", "linear", "offset", "exposure", "smooth")
        options = replace(options, **{name: detached(getattr(options, name)) for name in held})
        names, subset = _Snapshot(namespace), detached(subset)
        built = build.from_formula(formula, table, names, subset, options, frozenset())
        return cls(formula, table, Environment(names.seen), subset, options), built

    def without(self, reserved: frozenset[str]) -> ModelData:
        """The same data, with the `reserved` columns kept out of the dot."""
        names = self.namespace.values
        return build.from_formula(self.formula, self.table, names, self.subset, self.options, reserved)


class _Snapshot(Mapping[str, Any]):
    """A namespace that hands out, and remembers, a detached copy of each value that is read."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self.seen: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.seen:
            self.seen[name] = detached(self._namespace[name])
        return self.seen[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._namespace)

    def __len__(self) -> int:
        return len(self._namespace)

"""The one list of methods, by the name that ``model.method`` gives."""

from pkgutil import resolve_name
from typing import NamedTuple

from violinid.core.errors import ViolinidError, require_choice, unknown_code
from violinid.methods.base import Identifier, Method


class Registration(NamedTuple):
    """A method and the identifier that it yields, each as a class or as ``module:Class``."""

    method: str | type[Method]
    identifier: str | type[Identifier]
    stored_as: str  # Its name in a model file.


# Imported on demand, so that opening a model waits for neither Lightning nor another method's libraries.
METHODS = {
    name: Registration(f"{__package__}.{method}", f"{__package__}.{identifier}", stored_as)
    for name, method, identifier, stored_as in (
        ("network", "transfer:Transfer", "network:NetworkIdentifier", "network"),
        ("views", "fusion:Fusion", "fused:FusedIdentifier", "views"),
        ("statistical", "statistical:Statistical", "statistical:StatisticalIdentifier", "statistical"),
        ("baseline", "baselines:Baseline", "baselines:NoteVoter", "note_voter"),
    )
}


def register_method(name: str, method: type[Method], identifier: type[Identifier]) -> None:
    """Make a method from outside the package known as ``model=NAME``, and its model files readable."""
    if name in METHODS and isinstance(METHODS[name].method, str):
        raise ViolinidError(f"violinid has a method named '{name}' already. Choose another name.")
    METHODS[name] = Registration(method, identifier, name)


def method_class(name: str) -> type[Method]:
    """Raises ViolinidError for an unknown name."""
    require_choice("model.method", name, METHODS)
    method = METHODS[name].method
    return resolve_name(method) if isinstance(method, str) else method


def identifier_class(stored_as: str) -> type[Identifier]:
    """The class that a model file's ``method`` stands for. The file's own text is never imported."""
    for each in METHODS.values():
        if each.stored_as == stored_as:
            return resolve_name(each.identifier) if isinstance(each.identifier, str) else each.identifier
    raise unknown_code("method", stored_as)


def stored_name(identifier: Identifier) -> str:
    """The ``method`` of this identifier's model file."""
    kind = type(identifier)
    for each in METHODS.values():
        if each.identifier in (kind, f"{kind.__module__}:{kind.__name__}"):
            return each.stored_as
    raise ViolinidError(f"{kind.__name__} belongs to no method. Pass it to violinid.register_method first.")

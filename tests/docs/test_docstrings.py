"""Everything in the API reference has a docstring, which explains each of its arguments."""

import runpy
from pathlib import Path

import pytest

griffe = pytest.importorskip("griffe", reason="needs the docs extra")

ROOT = Path(__file__).parents[2]
api = runpy.run_path(str(ROOT / "docs/hooks/api.py"))


def explained_names(docstring):
    """The names under `Args:`. A dataclass may list its fields under `Attributes:` instead."""
    kinds = {griffe.DocstringSectionKind.parameters, griffe.DocstringSectionKind.attributes}
    sections = [section for section in docstring.parse("google", warnings=False) if section.kind in kinds]
    return {item.name.lstrip("*") for section in sections for item in section.value if item.description.strip()}


def faults(definition):
    """What the docstring of one class or function lacks."""
    if definition.docstring is None or not definition.docstring.value:
        return [f"{definition.path} has no docstring"]
    if ">>>" in definition.docstring.value.partition("Examples:")[0]:
        return [f"{definition.path} has a doctest outside `Examples:`, which would not be shown as code"]
    explained = explained_names(definition.docstring)
    if definition.is_class:
        if "__init__" not in definition.members:
            return []  # The class that defines the constructor explains it.
        if "dataclass" in definition.labels:  # A field can have a `#:` comment of its own.
            explained |= {name for name, member in definition.attributes.items() if member.docstring}
    names = [parameter.name for parameter in definition.parameters if parameter.name not in ("self", "cls")]
    missing = [name for name in names if name not in explained and not name.startswith("_")]
    return [f"{definition.path} does not explain {', '.join(missing)}"] if missing else []


def with_methods(definition):
    """A public class and its public methods, or a public function."""
    yield definition
    if definition.is_class:
        for name, member in definition.members.items():
            is_public = name == "__call__" or not name.startswith("_")
            if is_public and not member.is_alias and member.is_function:
                yield member


@pytest.mark.parametrize("module", api["PUBLIC_MODULES"])
def test_public_classes_functions_and_methods_explain_their_arguments(module):
    members = api["public_members"](module).values()
    assert members
    definitions = [member for member in members if member.is_class or member.is_function]
    found = [fault for definition in definitions for each in with_methods(definition) for fault in faults(each)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("kind", api["PART_KINDS"])
def test_built_in_parts_explain_their_options(kind):
    parts = api["built_in_parts"](kind).values()
    assert parts
    found = [fault for part in parts for fault in faults(part)]
    assert not found, "\n".join(found)


def test_the_reference_covers_every_package_that_exports_names():
    exporting = set()
    for package in api["PACKAGES"]:
        for path in package.rglob("__init__.py"):
            if "__all__" in path.read_text(encoding="utf-8"):
                exporting.add(".".join(path.parent.relative_to(package.parent).parts))
    assert exporting <= set(api["PUBLIC_MODULES"])

    overview = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [module for module in api["PUBLIC_MODULES"] if f"| `{module}` |" not in overview] == []


def test_a_missing_docstring_or_argument_is_found():
    code = '''
    class Gain:
        """Scales audio.

        Args:
            decibels: The gain.
        """

        def __init__(self, decibels, limit): ...

        def apply(self, audio): ...
    '''
    with griffe.temporary_visited_module(code, module_name="gain") as module:
        found = [fault for definition in with_methods(module["Gain"]) for fault in faults(definition)]
    assert found == ["gain.Gain does not explain limit", "gain.Gain.apply has no docstring"]

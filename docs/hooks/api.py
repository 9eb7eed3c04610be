"""MkDocs hook: write the API reference, with a page for each public module and for each kind of built-in part.

The pages only list names. mkdocstrings fills them in from the docstrings, which griffe reads without importing the
code. tests/docs/test_docstrings.py checks the same names.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority, get_plugin_logger
from mkdocs.structure.files import File, Files

from enhkit.registry import get_registry

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "enhkit", *sorted(ROOT.glob("plugins/*/enhkit_*"))]
#: They read `#:` comments, and give an overriding method its parent's docstring.
EXTENSIONS = ["griffe_sphinx", "griffe_inherited_docstrings"]

#: A name that several modules export is described on the page of the first.
PUBLIC_MODULES = [
    "enhkit",
    "enhkit.audio",
    "enhkit.cli",
    "enhkit.config",
    "enhkit.data",
    "enhkit.data.effects",
    "enhkit.data.synthetic",
    "enhkit.dsp",
    "enhkit.encoders",
    "enhkit.export",
    "enhkit.inference",
    "enhkit.interfaces",
    "enhkit.layers",
    "enhkit.losses",
    "enhkit.metrics",
    "enhkit.registry",
    "enhkit.separators",
    "enhkit.spatial",
    "enhkit.testing",
    "enhkit.training",
    "enhkit_deepxi.gains",
    "enhkit_espnet",
    "enhkit_pipecat",
    "enhkit_ppg",
    "enhkit_talkers",
    "enhkit_tts",
]

#: The kinds of part whose constructors get a page, with the page's title.
PART_KINDS = {
    "separator": "Separators",
    "encoder": "Encoders",
    "decoder": "Decoders",
    "criterion": "Criteria",
    "dataset": "Datasets",
}

log = get_plugin_logger("api")


@cache
def sources() -> griffe.ModulesCollection:
    """All of the project's packages, as griffe reads them."""
    loader = griffe.GriffeLoader(
        extensions=griffe.load_extensions(*EXTENSIONS),
        search_paths=[package.parent for package in PACKAGES],
        allow_inspection=False,
    )
    for package in PACKAGES:
        loader.load(package.name, try_relative_path=False)
    loader.resolve_aliases(external=False)
    return loader.modules_collection


def public_members(module_name: str) -> dict[str, griffe.Object]:
    """What a module lists in `__all__`. Of a module without that list, the classes and functions that it defines."""
    module = sources()[module_name]
    if module.exports is not None:
        names = [str(name) for name in module.exports]
    elif module.is_init_module:
        # `lazy_names` builds this `__all__` at run time. Griffe finds the names among the imports for type checkers.
        names = import_module(module_name).__all__
    else:
        defined = [member for member in module.members.values() if not member.is_alias and not member.is_attribute]
        names = [member.name for member in defined if not member.is_private]

    members = {}
    for name in sorted(names, key=str.lower):
        if name in module.members:
            path = f"{module_name}.{name}"
        else:  # A second name, kept for old programs, that the layering does not let the module import.
            value = getattr(import_module(module_name), name)
            path = f"{value.__module__}.{value.__qualname__}"
        try:
            members[name] = definition(path)
        except griffe.AliasResolutionError:
            log.warning(f"{path} cannot be documented: define it in a statement of its own")
    return members


def definition(path: str) -> griffe.Object:
    """Follow imports to the object that `path` names."""
    member = sources()[path]
    return member.final_target if member.is_alias else member


def built_in_parts(kind: str) -> dict[str, griffe.Object]:
    """The classes that this project registers as `kind`, by their names in a config."""
    records = [entry.record for entry in get_registry().entries(kind) if entry.distribution == "enhkit"]
    return {record.name: definition(record.target.replace(":", ".")) for record in records}


def module_pages() -> Iterator[tuple[str, str]]:
    """The name and the Markdown of each public module's page."""
    described_as: dict[str, str] = {}  # From where an object is defined to its first public path.
    for module_name in PUBLIC_MODULES:
        blocks = []
        links = []
        for name, member in public_members(module_name).items():
            public_path = f"{module_name}.{name}"
            first_path = described_as.setdefault(member.path, public_path)
            if member.is_module or first_path != public_path:
                links.append(f"[`{name}`][{first_path}]")
            elif member.is_attribute:
                blocks.append(f"::: {public_path}\n    options: {{show_if_no_docstring: true}}")
            else:
                blocks.append(f"::: {public_path}")
        introduction = [f"::: {module_name}\n    options: {{heading_level: 1, members: false}}"]
        if links:
            introduction.append(f"This module also exports {', '.join(links)}.")
        yield module_name, "\n\n".join(introduction + blocks)


def parts_page(kind: str) -> str:
    """The Markdown of the page on the built-in parts of one kind."""
    blocks = [
        f"# {PART_KINDS[kind]}",
        f"Each heading is the name of a built-in {kind} in a [config](../configs.md). The keys of its section are the "
        "constructor's parameters, except for those that enhkit supplies itself.",
    ]
    for name, part in built_in_parts(kind).items():
        options = f"heading: '{name}', toc_label: '{name}', members: false, skip_local_inventory: true"
        blocks.append(f"::: {part.path}\n    options: {{{options}}}")
    return "\n\n".join(blocks)


@event_priority(50)  # Before mkdocstrings reads its options.
def on_config(config: MkDocsConfig) -> None:
    """Tell mkdocstrings where the code is, and put the generated pages in the navigation."""
    handler = config.plugins["mkdocstrings"].config.handlers["python"]
    handler["paths"] = [str(package.parent) for package in PACKAGES]
    handler["options"]["extensions"] = EXTENSIONS

    (reference,) = [section["Reference"] for section in config.nav if "Reference" in section]
    modules = [{name: f"docs/api/{name}.md"} for name in PUBLIC_MODULES]
    parts = [{title: f"docs/parts/{kind}.md"} for kind, title in PART_KINDS.items()]
    reference.append({"Python modules": modules})
    reference.append({"Built-in parts": parts})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name, markdown in module_pages():
        files.append(File.generated(config, f"docs/api/{name}.md", content=markdown))
    for kind in PART_KINDS:
        files.append(File.generated(config, f"docs/parts/{kind}.md", content=parts_page(kind)))

    # On GitHub docs/api.md names the modules. In the site, each name links to the module's page.
    overview = files.src_uris["docs/api.md"]
    markdown = overview.content_string
    for name in PUBLIC_MODULES:
        markdown = markdown.replace(f"| `{name}` |", f"| [`{name}`](api/{name}.md) |")
    overview.content_string = markdown

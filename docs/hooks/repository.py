"""MkDocs hook: lay the site out like the repository, so that one relative link works on GitHub and in the site.

The site holds the pages in docs/, the pages that `nav` names, and every file that those link to. Nothing is copied
into docs/. A linked source file, such as a config, is shown as a page of code.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

#: The path in `[text](path#anchor)`. A URL does not match, because it holds a colon.
LINK = re.compile(r"(?<=\]\()[^\s:#()]+(?=[#)])")
#: Files that a browser uses as they are.
MEDIA_SUFFIXES = {".css", ".png", ".jpg", ".svg", ".wav", ".flac", ".opus"}
#: Longer than any fence that a source file holds.
FENCE = "``````"


class SourcePage(File):
    """A text file that is not Markdown, shown as one block of code."""

    def __init__(self, path: str, config: MkDocsConfig) -> None:
        root = repository(config)
        super().__init__(
            path,
            src_dir=None,
            dest_dir=config.site_dir,
            use_directory_urls=False,
            dest_uri=f"{path}.html",
            inclusion=InclusionLevel.NOT_IN_NAV,
        )
        language = Path(path).suffix.removeprefix(".") or "text"
        code = (root / path).read_text(encoding="utf-8")
        header = f"---\ntitle: {Path(path).name}\nsearch:\n  exclude: true\n---\n"
        self.content_string = f"{header}# `{path}`\n\n{FENCE}{language}\n{code}\n{FENCE}\n"

    def is_documentation_page(self) -> bool:
        return True


def repository(config: MkDocsConfig) -> Path:
    return Path(config.config_file_path).parent


def nav_paths(nav: Any) -> Iterator[str]:
    """The paths in `nav`, which nests lists and dicts."""
    if isinstance(nav, str):
        yield nav
        return
    entries = nav.values() if isinstance(nav, dict) else nav
    for entry in entries:
        yield from nav_paths(entry)


def linked_paths(page: File) -> Iterator[str]:
    """What a page links to, as paths from the repository's root."""
    folder = posixpath.dirname(page.src_uri)
    for link in LINK.findall(page.content_string):
        yield posixpath.normpath(posixpath.join(folder, link))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = repository(config)
    docs = Path(config.docs_dir)
    waiting = list(nav_paths(config.nav))
    for pattern in "*.md", "*.css":
        waiting += [path.relative_to(root).as_posix() for path in sorted(docs.glob(pattern))]

    # MkDocs has named the files in docs/ from that folder. They are added again below, named from the root.
    site = Files([file for file in files if file.src_dir != config.docs_dir])

    while waiting:
        path = waiting.pop()
        if (root / path).is_dir():
            path = posixpath.normpath(f"{path}/README.md")
        if path in site.src_uris:
            continue
        if path.startswith("../") or not (root / path).is_file():
            continue  # MkDocs reports the broken link, with the page that holds it.
        if path.endswith(".md"):
            page = File(path, str(root), config.site_dir, config.use_directory_urls)
            site.append(page)
            waiting.extend(linked_paths(page))
        elif Path(path).suffix in MEDIA_SUFFIXES:
            site.append(File(path, str(root), config.site_dir, config.use_directory_urls))
        else:
            site.append(SourcePage(path, config))
    return site


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point each link to a folder at the folder's README, which is what GitHub shows there."""
    folder = repository(config) / posixpath.dirname(page.file.src_uri)

    def to_readme(link: re.Match[str]) -> str:
        if (folder / link[0] / "README.md").is_file():
            return posixpath.join(link[0], "README.md")
        return link[0]

    return LINK.sub(to_readme, markdown)

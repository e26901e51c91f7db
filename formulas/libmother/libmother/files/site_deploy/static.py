"""A site that nginx serves from its folder, so that moving one link switches it."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import unquote, urlsplit

from . import answers, versions
from .site import DeployError, Site
from .versions import Version


class StaticSite:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.url = urlsplit(site.health_path or "/")

    def inputs(self) -> object:
        return None

    def build(self, version: Version) -> None:
        pass

    def ask(self, folder: Path) -> int:
        """The status that nginx would give."""
        file = folder / unquote(self.url.path).lstrip("/")
        if file.is_dir():
            file /= "index.html"
        elif self.site.single_page and not file.exists():
            file = folder / "index.html"
        return 200 if file.is_file() else 404

    def is_answering(self, version: Version) -> bool:
        return not answers.fault(self.site, lambda: self.ask(version.folder))

    def uses(self, version: Version) -> bool:
        return versions.is_serving(version)

    def try_out(self, version: Version, had_page: bool) -> None:
        if fault := answers.fault(self.site, lambda: self.ask(version.folder), had_page):
            raise DeployError(f"the new version {fault}.")

    def serves_page(self) -> bool:
        return answers.has_page(lambda: self.ask(Path(self.site.path).resolve()))

    def take_over(self, version: Version, is_new: bool) -> None:
        self.try_out(version, had_page=is_new and self.serves_page())
        versions.link(version)

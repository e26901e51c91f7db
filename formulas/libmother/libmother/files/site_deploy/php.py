"""A PHP site. Its versions share one pool, and the folders that it writes to."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from . import answers, fastcgi, versions
from .php_pool import Pool
from .site import DeployError, Site, move_and_link, run
from .static import StaticSite
from .versions import Version

FORGET = "/usr/local/lib/php/forget.php"
NGINX_BUFFER = 64 << 10


class PhpSite(StaticSite):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.pool = Pool(site)
        self.socket = self.pool.socket
        self.shared = Path(site.path).parent / ".writable" / site.name
        self.log = ""

    def inputs(self) -> object:
        return self.site.writable

    def build(self, version: Version) -> None:
        for folder in self.site.writable:
            self._share(folder)
            inside = version.folder / folder
            run("rm", "-rf", str(inside))
            inside.parent.mkdir(parents=True, exist_ok=True)
            inside.symlink_to(self.shared / folder)

    def _share(self, folder: str) -> None:
        shared, serving = self.shared / folder, Path(self.site.path) / folder
        # A parent may have been writable before. Root takes it back, and follows no link that the site left in it.
        for parent in [self.shared / part for part in reversed(Path(folder).parents)]:
            if parent.is_symlink():
                raise DeployError(f"{parent} is a link, and must be a folder to hold {folder}; move it away.")
            parent.mkdir(parents=True, exist_ok=True)
            os.chown(parent, 0, 0)
            parent.chmod(0o755)
        if shared.is_symlink() and os.readlink(shared) == str(shared):
            # A deploy was killed just before the move.
            shared.unlink()
        if serving.is_dir() and serving.resolve() != shared.resolve():
            self._move_out(serving, shared)
        if shared.is_symlink() and shared.lstat().st_uid != 0:
            raise DeployError(f"{shared} is a link that the site made; move it away.")
        shared.mkdir(exist_ok=True)
        shutil.chown(shared, self.site.user, "www-data")
        shared.chmod(0o750)

    def _move_out(self, serving: Path, shared: Path) -> None:
        """What the serving version holds in a folder of its own would be pruned with it."""
        if os.path.lexists(shared):
            if serving.owner() != "root":
                raise DeployError(f"both {serving} and {shared} hold its files; move them all into the second.")
        elif any(path.is_symlink() and path.lstat().st_uid for path in [serving, *serving.parents]):
            raise DeployError(f"{serving} is behind a link that the site made; move its files to {shared}.")
        elif serving.is_symlink():
            shared.symlink_to(serving.resolve())
        else:
            try:
                move_and_link(serving, shared, shared)
            except OSError as error:
                raise DeployError(
                    f"{serving} could not be moved ({error.strerror}); move or mount it at {shared}."
                ) from error

    def ask(self, folder: Path) -> int:
        """Routes the request as the site's nginx configuration does."""
        root = folder / self.site.public
        file = root / unquote(self.url.path).lstrip("/")
        if file.is_dir():
            file /= "index.php" if (file / "index.php").is_file() else "index.html"
        elif not file.exists():
            file = root / "index.php"
        if not file.is_file() or file.suffix != ".php":
            return 200 if file.is_file() else 404
        secure = self.site.scheme == "https"
        status, self.log = fastcgi.request(
            self.socket,
            {
                "GATEWAY_INTERFACE": "CGI/1.1",
                "SERVER_PROTOCOL": "HTTP/1.1",
                "REQUEST_METHOD": "GET",
                "REQUEST_SCHEME": self.site.scheme,
                "REQUEST_URI": self.url.geturl(),
                "QUERY_STRING": self.url.query,
                "DOCUMENT_ROOT": str(root),
                "SCRIPT_FILENAME": str(file),
                "SCRIPT_NAME": f"/{file.relative_to(root)}",
                "HTTP_HOST": self.site.host,
                "HTTP_ACCEPT": "*/*",
                "HTTP_USER_AGENT": "site-deploy",
                "SERVER_NAME": self.site.host,
                "SERVER_ADDR": "127.0.0.1",
                "SERVER_PORT": "443" if secure else "80",
                "REMOTE_ADDR": "127.0.0.1",
                **({"HTTPS": "on"} if secure else {}),
            },
        )
        if len(self.log) >= NGINX_BUFFER:
            # nginx gives up on an answer whose log fills its buffer.
            return 502
        # Where errors are displayed, PHP reports a fatal one with status 200.
        return 500 if re.search(r"PHP (Fatal|Parse) error", self.log) else status

    def is_answering(self, version: Version) -> bool:
        return self.pool.is_in_place() and self._owns_its_folders() and super().is_answering(version)

    def _owns_its_folders(self) -> bool:
        user = pwd.getpwnam(self.site.user).pw_uid
        folders = [self.shared / folder for folder in self.site.writable]
        return all(folder.is_dir() and folder.stat().st_uid == user for folder in folders)

    def try_out(self, version: Version, had_page: bool) -> None:
        self.log = ""
        if fault := answers.await_answers(self.site, lambda: self.ask(version.folder), had_page):
            raise DeployError(f"the new version {fault}.", self.log.replace("PHP message: ", "\n"))

    def take_over(self, version: Version, is_new: bool) -> None:
        if not is_new:
            # A later version may have given one of this version's folders to root.
            for folder in self.site.writable:
                self._share(folder)
        try:
            if self.pool.is_in_place():
                super().take_over(version, is_new)
            else:
                self._take_over_with_new_pool(version, had_page=is_new and self.serves_page())
        finally:
            self._forget_other_versions()

    def _take_over_with_new_pool(self, version: Version, had_page: bool) -> None:
        try:
            with self.pool.trial() as self.socket:
                self.try_out(version, had_page)
        finally:
            self.socket = self.pool.socket
        # Nothing comes between these two, as the old code may not suit the new variables.
        self.pool.put_in_place()
        versions.link(version)
        # A reload returns before PHP-FPM is back.
        self.try_out(version, had_page)

    def _forget_other_versions(self) -> None:
        """PHP's cache never drops a script by itself, so old versions would fill it."""
        serving = self.site.versions / versions.linked(self.site)
        parameters = {"ALL_VERSIONS": f"{self.site.versions}/", "SERVING_VERSION": f"{serving}/"}
        with contextlib.suppress(OSError):
            fastcgi.request(self.socket, {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": FORGET, **parameters})

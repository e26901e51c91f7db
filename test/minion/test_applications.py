import json
import os
import shutil

import pytest

from mother_minion.applications import files, last_scan
from mother_minion.applications.files import Limits
from mother_minion.applications.folders import folders_of, settings_of
from mother_minion.applications.scan import scan
from mother_minion.settings import Settings


def lock(version="1.0.0"):
    return json.dumps({"lockfileVersion": 3, "packages": {"node_modules/ink": {"version": version}}})


@pytest.fixture
def machine(tmp_path):
    """Writes the files, where `-> x` is a link, and scans. Paths come back without the scratch folder."""

    def scanned(tree, opts=None, **limits):
        for name, content in tree.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content.startswith("-> "):
                path.symlink_to(content[3:])
            else:
                path.write_text(content)
        report = scan(folders_of(tmp_path, settings_of(opts or {})), Limits(**limits))
        report = json.loads(json.dumps(report).replace(f"{tmp_path}/", ""))
        found = {
            each["path"]: each.get("problem") or {p["name"]: p["version"] for p in each["packages"]}
            for each in report["found"]
        }
        return found, report["problems"]

    return scanned


def test_only_what_is_deployed_counts(machine):
    old = lock("0.1.0")
    tree = {
        "var/www/shop/current": "-> releases/2",
        "var/www/shop/releases/1/package-lock.json": old,
        "var/www/shop/releases/2/package-lock.json": lock(),
        "var/www/shop/releases/2/node_modules/x/package-lock.json": old,
        "var/www/shop/releases/2/vendor/x/package-lock.json": old,
        "var/www/shop/shared/bundle/x/package-lock.json": old,
        "var/www/api/current": "-> v2",
        "var/www/api/v1/package-lock.json": old,
        "var/www/api/v2/package-lock.json": lock(),
        "var/www/vendor/package-lock.json": lock(),
        "var/www/alias": "-> vendor",
        "var/www/loop": "-> .",
        "srv/node-app/chat": "-> .versions/chat/b",
        "srv/node-app/.versions/chat/a/package-lock.json": old,
        "srv/node-app/.versions/chat/b/package-lock.json": lock(),
        "srv/node-app/.versions/chat/b/files": "-> ../../../.writable/chat",
        "srv/node-app/.writable/chat/package-lock.json": old,
        "srv/salt/app/package-lock.json": old,
    }
    paths = ["var/www/shop/current", "var/www/api/current", "var/www/vendor", "srv/node-app/chat"]
    assert machine(tree) == ({path: {"ink": "1.0.0"} for path in paths}, [])


def test_folders_are_named_by_configuration_pillar_and_the_library(machine, tmp_path):
    tree = {f"{folder}/package-lock.json": lock() for folder in ("home/ann/site", "opt/a", "opt/b", "opt/c", "srv/old")}
    pillar = {
        "mother_application_folders": [f"{tmp_path}/opt/a", "relative"],
        "node-app": {"apps": {"b": {"path": f"{tmp_path}/opt/b"}}},
    }
    opts = {"mother_application_folders": f"{tmp_path}/home/*/site", "mother_application_skip": [f"{tmp_path}/srv/old"]}
    found, [problem] = machine(tree, {**opts, "pillar": pillar})
    assert list(found) == ["home/ann/site", "opt/a", "opt/b"]
    assert "no absolute path" in problem


def test_no_link_is_followed_out_and_no_fifo_is_opened(machine, tmp_path):
    (tmp_path / "srv/pipe").mkdir(parents=True)
    os.mkfifo(tmp_path / "srv/pipe/package-lock.json")
    tree = {
        "root/package-lock.json": lock(),
        "srv/file/package-lock.json": "-> ../../root/package-lock.json",
        "srv/device/composer.lock": "-> /dev/zero",
        "srv/folder": "-> ../root",
        "srv/packaged": "-> /usr/share",
    }
    found, [problem] = machine(tree)
    assert found == {
        "srv/device": "composer.lock is a link out of the scanned folders",
        "srv/file": "package-lock.json is a link out of the scanned folders",
        "srv/pipe": "package-lock.json is not a regular file",
    }
    assert problem.startswith("srv/folder is a link out")


def test_a_folder_that_becomes_a_link_after_the_check_is_refused(machine, tmp_path, monkeypatch):
    resolve = files.real_path

    def swap(path):
        real = resolve(path)
        if path.endswith("package-lock.json"):
            (tmp_path / "srv/shop").rename(tmp_path / "gone")
            (tmp_path / "srv/shop").symlink_to(tmp_path / "root")
        return real

    monkeypatch.setattr(files, "real_path", swap)
    found, _ = machine({"srv/shop/package-lock.json": lock(), "root/package-lock.json": lock("6.6.6")})
    assert found["srv/shop"].startswith("package-lock.json cannot be read")


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ({"seconds": 0}, "limit of 0 s"),
        ({"entries": 2}, "limit of 2 files"),
        ({"bytes": 10}, "limit of 0 MB"),
        ({"applications": 1}, "limit of 1 applications"),
        ({"depth": 1}, "over 1 folders deep"),
        ({"entries_of_a_folder": 1}, "has over 1 files"),
        ({"bytes_of_a_file": 10}, "package-lock.json is over"),
        ({"report_bytes": 40}, "do not fit"),
    ],
)
def test_a_scan_that_reaches_a_limit_says_so(machine, limit, said):
    assert said in str(machine({"srv/a/package-lock.json": lock(), "srv/b/c/package-lock.json": lock()}, **limit))


def test_an_application_whose_packages_cannot_be_known_says_why(machine):
    tree = {"srv/a/yarn.lock": "", "srv/b/package.json": "", "srv/b/node_modules/x": "", "srv/c\n/Gemfile.lock": "?"}
    assert machine(tree)[0] == {
        "srv/a": "yarn.lock is not read, only package-lock.json",
        "srv/b": "package-lock.json is missing",
        "srv/c\ufffd": "Gemfile.lock is not laid out as a lock file",
    }


def test_wordpress_has_its_core_plugins_and_themes(machine):
    tree = {
        "var/www/html/wp-includes/version.php": "<?php\n/** @global $wp_version */\n$wp_version = '5.2.1';\n",
        "var/www/html/wp-content/plugins/index.php": "<?php // Nothing.",
        "var/www/html/wp-content/plugins/one.php": "<?php /* Plugin Name: One\rversion: 1.0 */",
        "var/www/html/wp-content/plugins/forms/a.php": "<?php\n// Version: 9",
        "var/www/html/wp-content/plugins/forms/main.php": "<?php\n/*\n * Plugin Name: Forms\n * Version:  2.3-beta */",
        "var/www/html/wp-content/plugins/forms/package-lock.json": lock(),
        "var/www/html/wp-content/themes/plain/style.css": "/*\nTheme Name: Plain\nVersion: my password\n*/",
        "srv/wordpress/blog/plugins/one.php": "<?php\n# Plugin Name: One\n# Version: 1.1",
        "srv/wordpress/blog/themes/packaged": "-> /usr/share",
    }
    whole = {"wordpress": "5.2.1", "plugins/one": "1.0", "plugins/forms": "2.3-beta", "themes/plain": None}
    assert machine(tree) == ({"var/www/html": whole, "srv/wordpress/blog": {"plugins/one": "1.1"}}, [])


def test_a_scan_that_has_not_ended_for_a_day_proves_nothing(tmp_path):
    settings = Settings(root=tmp_path)
    assert "does not finish" in last_scan.read(settings)["problems"][0]
    settings.state.mkdir(parents=True)
    last_scan.path(settings).write_text('{"format": 1, "at": 1, "applications": {"found": [], "problems": []}}')
    assert "does not finish" in last_scan.read(settings)["problems"][0]


def test_a_broken_pillar_hides_no_site(machine, tmp_path):
    machine({"opt/shop/package-lock.json": lock()})
    settings = Settings(root=tmp_path)
    settings.state.mkdir(parents=True)
    last_scan.renew(settings, settings_of({}), has_pillar=False)
    assert "has no pillar" in last_scan.read(settings)["problems"][0]
    last_scan.renew(settings, settings_of({"pillar": {"mother_application_folders": [f"{tmp_path}/opt"]}}), True)
    last_scan.renew(settings, settings_of({}), has_pillar=False)
    assert [each["path"] for each in last_scan.read(settings)["found"]] == [f"{tmp_path}/opt/shop"]


def test_a_link_out_from_inside_an_application_is_named(machine):
    tree = {
        "srv/shop/package-lock.json": lock(),
        "srv/shop/public/blog": "-> ../../../home/blog",
        "srv/shop/log": "-> ../../home",
        "srv/shop/files": "-> ../../opt/.writable/shop",
        "opt/.writable/shop/photo": "",
        "home/blog/package-lock.json": lock("0.1.0"),
    }
    found, [problem] = machine(tree)
    assert list(found) == ["srv/shop"]
    assert problem.startswith("srv/shop/public/blog is a link out")


def test_an_application_keeps_its_packages_until_it_is_read_again_or_gone(machine, tmp_path):
    settings = Settings(root=tmp_path)
    settings.state.mkdir(parents=True)

    def renewed(content):
        machine({"srv/shop/package-lock.json": content})
        last_scan.renew(settings, settings_of({}), has_pillar=True)
        [found] = last_scan.read(settings)["found"]
        return [each["version"] for each in found["packages"]], found.get("problem")

    assert renewed(lock()) == (["1.0.0"], None)
    for _ in range(2):
        assert renewed("{") == (["1.0.0"], "package-lock.json is not valid JSON")
    assert renewed(lock("2.0.0")) == (["2.0.0"], None)
    shutil.rmtree(tmp_path / "srv/shop")
    last_scan.renew(settings, settings_of({}), has_pillar=True)
    assert last_scan.read(settings)["found"] == []


@pytest.mark.parametrize("limit", [{"seconds": 0}, {"entries_of_a_folder": 1}, {"depth": 0}])
def test_a_scan_that_is_cut_short_keeps_what_it_did_not_reach(machine, tmp_path, limit):
    machine({f"srv/{name}/package-lock.json": lock() for name in ("kept", "removed", "skipped")})
    before = scan(folders_of(tmp_path, settings_of({})))["found"]
    shutil.rmtree(tmp_path / "srv/removed")
    folders = folders_of(tmp_path, settings_of({"mother_application_skip": f"{tmp_path}/srv/skipped"}))
    assert scan(folders, Limits(**limit), before)["found"] == [{**before[0], "problem": "the scan did not reach it"}]

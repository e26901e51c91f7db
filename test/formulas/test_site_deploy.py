"""The parts of a deploy that need no systemd. `npm run apply-formulas` tries the whole."""

import base64
import json
from urllib.parse import quote

import pytest
from site_deploy import answers, command, site, versions
from site_deploy.masking import mask
from site_deploy.static import StaticSite

SECRET = "hush'\"\\ é/1"


@pytest.fixture
def www(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "SETTINGS", tmp_path / "etc")
    monkeypatch.setattr(versions, "run", lambda *words: words[0] == "sync" or site.run(*words))
    made = site.Site("www", "static", "www", "sites:www", str(tmp_path / "www"), True, "a.test", "http", None, {})
    (made.versions / "incoming").mkdir(parents=True)
    return made


def deploy(www, text):
    (www.versions / "incoming/index.html").write_text(text)
    command.deploy(www, StaticSite(www))
    return versions.linked(www)


def test_goes_back_to_a_kept_version_and_prunes_the_rest(www):
    one, two, three, four = (deploy(www, text) for text in "1234")
    assert {folder.name for folder in www.versions.iterdir()} == {"incoming", two, three, four}
    assert deploy(www, "2") == two
    assert deploy(www, "1") != one


def test_keeps_the_plain_folder_of_the_first_release_as_a_version(www, tmp_path):
    (tmp_path / "www").mkdir()
    (tmp_path / "www/index.html").write_text("old")
    deploy(www, "new")
    assert (tmp_path / "www/index.html").read_text() == "new"
    assert sorted(file.read_text() for file in www.versions.glob("2*/index.html")) == ["new", "old"]


def test_replaces_a_version_that_was_edited(www):
    first = deploy(www, "1")
    (www.versions / first / "stray").touch()
    assert not (www.versions / deploy(www, "1") / "stray").exists()


def test_keeps_the_serving_version_when_the_new_one_has_lost_its_page(www):
    first = deploy(www, "1")
    (www.versions / "incoming/index.html").unlink()
    with pytest.raises(site.DeployError, match="has no page at /"):
        command.deploy(www, StaticSite(www))
    assert versions.linked(www) == first
    assert {folder.name for folder in www.versions.iterdir()} == {"incoming", first}


@pytest.mark.parametrize(
    ("health_path", "status", "had_page", "passes"),
    [
        (None, 302, True, True),
        (None, 401, True, True),
        (None, 404, False, True),
        (None, 404, True, False),
        (None, 500, False, False),
        ("/health", 204, False, True),
        ("/health", 404, False, False),
    ],
)
def test_what_counts_as_an_answer(www, health_path, status, had_page, passes):
    www.health_path = health_path
    assert (answers.fault(www, lambda: status, had_page) is None) == passes


@pytest.mark.parametrize(
    "printed",
    [
        SECRET,
        repr(SECRET)[1:-1],
        json.dumps(SECRET)[1:-1],
        quote(SECRET, safe=""),
        base64.b64encode(SECRET.encode()).decode(),
    ],
)
def test_masks_a_value_however_it_is_quoted(printed):
    assert mask(f"<{printed}>", {"KEY": SECRET}) == "<***>"


def test_masks_parts_of_a_value_and_leaves_what_is_public():
    variables = {"URL": "postgres://app:p%40ssword@db/app", "PEM": "first line\nsecond line", "PORT": "3000", "ON": "1"}
    assert mask("p@ssword, second line, :3000, line 1", variables) == "***, ***, :3000, line 1"


def test_masks_a_log_before_it_is_cut(www):
    www.variables = {"KEY": "hush-hush"}
    told = site.DeployError("it failed.", "old\n" * 99 + "x" * (site.LOG_WIDTH - 4) + "hush-hush").explain(www)
    assert told.endswith("x***")
    assert len(told.splitlines()) == 1 + site.LOG_LINES

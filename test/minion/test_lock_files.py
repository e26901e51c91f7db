import json

import pytest

from mother_minion.applications import bundler, composer, npm
from mother_minion.applications.found import Unreadable
from mother_minion.applications.gemfile import development_gems

DEPLOYED = {("ink", "1.0.0"), ("ink", "2.0.0"), ("@acme/real", "3.0.0"), ("nib", "1.1.0")}

GEMS = """\
GIT
  remote: https://user:secret@example.com/fork.git
  specs:
    fork (0.3.0)

PATH
  remote: engines/shop
  specs:
    shop (0.1.0)
      ink

GEM
  remote: https://rubygems.org/
  specs:
    ink (1.0.0)
    nib (1.15.4-x86_64-linux)
    nib (1.15.4-java)
    probe (2.0.0)
      lens (>= 1, < 3)
      nib
    lens (2.0)
    rails (4.2.0.rc1)
      nib (~> 1.6)

PLATFORMS
  ruby

DEPENDENCIES
  fork!
  probe
  rails (= 4.2.0.rc1)
  shop!

BUNDLED WITH
   2.1.4
"""


def encoded(value):
    return json.dumps(value).encode()


def test_npm_by_path_leaves_out_development_links_and_workspaces():
    packages = {
        "": {"name": "shop", "version": "1.0.0"},
        "packages/ui": {"name": "ui", "version": "1.0.0"},
        "packages/ui/node_modules/ink": {"version": "2.0.0"},
        "node_modules/ui": {"link": True, "resolved": "packages/ui"},
        "node_modules/ink": {"version": "1.0.0"},
        "node_modules/alias": {"name": "@acme/real", "version": "3.0.0"},
        "node_modules/ink/node_modules/nib": {"version": "1.1.0", "devOptional": True},
        "node_modules/probe": {"version": "1.0.0", "dev": True},
    }
    assert npm.read_lock(encoded({"lockfileVersion": 3, "packages": packages})) == DEPLOYED


def test_npm_version_1_reports_no_url():
    dependencies = {
        "ink": {"version": "1.0.0", "dependencies": {"nib": {"version": "1.1.0"}}},
        "ui": {"version": "file:packages/ui", "dependencies": {"ink": {"version": "2.0.0"}}},
        "alias": {"version": "npm:@acme/real@3.0.0"},
        "probe": {"version": "1.0.0", "dev": True},
        "fork": {"version": "git+https://user:secret@example.com/fork.git#abc"},
    }
    assert npm.read_lock(encoded({"lockfileVersion": 1, "dependencies": dependencies})) == {*DEPLOYED, ("fork", None)}


def test_composer_drops_the_v_and_gives_a_branch_no_version():
    versions = {"Acme/Ink": "v1.2.3", "acme/nib": "dev-main", "acme/blot": "2.x-dev"}
    packages = [{"name": name, "version": version} for name, version in versions.items()]
    lock = {"packages": packages, "packages-dev": [{"name": "acme/probe", "version": "1.0.0"}]}
    assert composer.read_lock(encoded(lock)) == {("acme/ink", "1.2.3"), ("acme/nib", None), ("acme/blot", None)}


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_bundler_leaves_out_what_only_development_needs(saved):
    deployed = {("fork", "0.3.0"), ("ink", "1.0.0"), ("nib", "1.15.4"), ("rails", "4.2.0.rc1")}
    assert bundler.read_lock(saved(GEMS), saved("group :test do\n  gem 'probe'\nend\n")) == deployed
    assert bundler.read_lock(saved(GEMS), None) == {*deployed, ("probe", "2.0.0"), ("lens", "2.0")}


@pytest.mark.parametrize(
    ("gemfile", "expected"),
    [
        ("group :development, :test do # why\n gem 'a'\nend\ngem 'b'", "a"),
        ("group(:test, optional: true) do\n if x\n  gem 'a'\n end\n gem \"b\" if y\nend\ngem 'c'", "ab"),
        ("group :test do\n platforms :mri do\n  gem 'a'\n end\nend\ngem 'b'", "a"),
        ("gem 'a', group: :test\ngem 'b', '~> 1',\n  :groups => [:development, 'test'], require: false", "ab"),
        ("gem('a', groups: %i[development test])\ngem 'b', group: %w(test staging)", "a"),
        ("group :test do; gem 'a'; end; gem 'b'", "a"),
        ("group :test, :production do\n gem 'a'\nend", ""),
        ("group :production do\n gem 'a', group: :test\nend", ""),
        ("group :test, *more do\n gem 'a'\nend", ""),
        ("gem 'a', group: x ? :test : :default", ""),
        ("gem 'a' # , group: :test", ""),
        ("gem 'a', group: :test\nif x then gem 'a' end", ""),
        ("=begin\ngroup :test do\n=end\ngem 'a'\n=begin\nend\n=end", ""),
        ("group :test do\n gem 'a'\n", ""),
    ],
)
def test_a_gem_is_for_development_only_where_that_is_plain(gemfile, expected):
    assert development_gems(gemfile) == set(expected)


@pytest.mark.parametrize(
    "data",
    [b"", b"secret", b"[]", b'{"packages": 1}', b"[" * 100_000, GEMS[:200].encode(), b"=======\n" + GEMS.encode()],
    ids=lambda data: repr(data[:16]),
)
@pytest.mark.parametrize("read", [npm.read_lock, composer.read_lock, lambda data: bundler.read_lock(data, None)])
def test_a_damaged_file_is_refused_without_a_quotation(read, data):
    with pytest.raises(Unreadable) as refusal:
        read(data)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["--global", "a b", "root:x:0", "a\n", "a" * 300, 7])
def test_a_malformed_name_is_never_reported(name):
    with pytest.raises(Unreadable):
        composer.read_lock(encoded({"packages": [{"name": name, "version": "1.0"}]}))

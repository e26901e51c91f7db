"""Reads a Gemfile as text. It is Ruby, so a gem whose groups are not plain to see counts as deployed."""

from __future__ import annotations

import re

_DEVELOPMENT = {"development", "test"}
_MAX_STATEMENT = 2000
_MAX_TEXT = 200_000

#: Strings are matched too, because a `#` or `;` inside one is only text.
_STRING_OR_SIGN = re.compile(r"""("[^"]*"|'[^']*')|#.*|(;)""")
_GEM = re.compile(r"""\bgem[ \t(]*["']([\w.-]+)["']""")
_GROUP_BLOCK = re.compile(r"group\b(.*)\bdo")
_GROUP_OPTION = re.compile(r"""\bgroups?["']?(?::| *=>) *((?:%[iwIW])?\[[^\]]*\]|%[iwIW]\([^)]*\)|[^,]*)""")
_OPENS = re.compile(r"(?:^|= *)(?:if|unless|case|begin|while|until|for|def|class|module)\b|\bdo(?: *\|[^|]*\|)?$")
_ENDS = re.compile(r"(?:^| )end$|^end\b")
_LITERAL = re.compile(r""":(\w+)|"(\w+)"|'(\w+)'""")


def development_gems(text: str) -> set[str]:
    """The gems that are in no groups but `development` and `test`. None are, if the file cannot be followed."""
    if len(text) > _MAX_TEXT:
        return set()
    blocks: list[set[str]] = []
    development: set[str] = set()
    deployed: set[str] = set()
    for statement in _statements(text):
        if len(statement) > _MAX_STATEMENT:
            return set()
        groups = {group for block in blocks for group in block}
        for option in _GROUP_OPTION.findall(statement):
            groups |= _groups(option)
        for gem in _GEM.finditer(statement):
            only_development = gem.start() == 0 and groups and groups <= _DEVELOPMENT
            (development if only_development else deployed).add(gem[1])
        code = _STRING_OR_SIGN.sub('""', statement)
        if _OPENS.search(code):
            header = _GROUP_BLOCK.fullmatch(statement)
            blocks.append(_groups(re.sub(r", *(:optional *=>|optional:) *\w+", "", header[1])) if header else set())
        if _ENDS.search(code):
            if not blocks:
                return set()
            blocks.pop()
        if len(blocks) > 20:
            return set()
    return set() if blocks else development - deployed


def _statements(text: str) -> list[str]:
    lines, in_comment = [], False
    for line in text.splitlines():
        if line.startswith(("=begin", "=end")):
            in_comment = line.startswith("=begin")
        elif len(line) > _MAX_STATEMENT:
            return [line]
        elif not in_comment:
            lines.append(_STRING_OR_SIGN.sub(lambda match: match[1] or ("\n" if match[2] else ""), line).strip())
    joined = "\n".join(filter(None, lines)).replace(",\n", ", ").replace("\t", " ")
    return [statement.strip() for statement in joined.split("\n")]


def _groups(source: str) -> set[str]:
    """Whatever is not a literal comes back as the group `?`."""
    words = source.strip(" ()[]")
    if re.match(r"%[iwIW]", words):
        return set(words[3:].split()) or {"?"}
    literals = [_LITERAL.fullmatch(word.strip(" ()[]")) for word in words.split(",")]
    return {"".join(literal.groups("")) if literal else "?" for literal in literals}

"""Does what a page tells its reader to, and checks that the outputs on the page are the ones that come.

| A block of | Is |
| --- | --- |
| `yaml` | a file to save, whose name is the comment on its first line |
| `diff` | a change to that file |
| `console` | commands, each with lines of its output in their order. `…` stands for what is left out |
| `text` | lines that the practice shop has printed |

Times, durations and ports may differ from those on the page. So may an id, but one id stays one thing.
"""

import os
import re
import subprocess

from tests.support.command import EXECUTABLE, PATIENCE_SECONDS, ROOT, eventually

_ID = r"\b[0-9a-f]{8,}\b"
_LOOSE = {
    r"…": r".*",
    r"\d{4}-\d\d-\d\d": r"\d{4}-\d\d-\d\d",
    r"\d\d:\d\d:\d\d": r"\d\d:\d\d:\d\d",
    r"\b[\d.]+ m?s\b": r"[\d.]+ m?s",
    r" +": r" +",
}
_ADDRESSES = {"mulligan practice": "http://127.0.0.1:8080", "mulligan serve": "http://127.0.0.1:8400"}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


class Reader:
    def __init__(self, mulligan, copies=()):
        """`copies` are the files of the repository that the page's commands name."""
        self.mulligan = mulligan
        self._copies = copies
        self.servers = {}
        self._file = None
        self._addresses = {}
        self._ids = {}

    def follow(self, page):
        steps = {"yaml": self._save, "diff": self._change, "console": self._type, "text": self._look_at_shop}
        for language, text in blocks(page):
            if language != "sh":  # installing and building, which the tests' own set-up has done
                steps[language](text)

    def _save(self, text):
        self._file = self.mulligan.folder / re.match(r"# (\S+)\n", text)[1]
        self._file.write_text(self._moved(text))

    def _change(self, diff):
        lines = diff.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        content = self._file.read_text()
        assert content.count(old) == 1, diff
        self._file.write_text(content.replace(old, new))

    def _type(self, session):
        for entry in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
            command, shown = re.split(r"(?<!\\)\n", entry, maxsplit=1)
            self._compare(shown, self._start(command) if command in _ADDRESSES else self._execute(command))

    def _look_at_shop(self, shown):
        self._compare(shown, self.servers["mulligan practice"].err)

    def _start(self, command):
        server = self.servers[command] = self.mulligan.start(*command.split()[1:], "--port", 0)

        def address():
            assert server.alive, server.err
            return re.search(r" at (http://127\.0\.0\.1:\d+)\D", server.err + server.out)

        self._addresses[_ADDRESSES[command]] = eventually(address, command)[1]
        for name in self._copies:
            (copy := self.mulligan.folder / name).parent.mkdir(exist_ok=True)
            copy.write_text(self._moved((ROOT / name).read_text()))
        return server.err + server.out

    def _execute(self, command):
        path = f"{EXECUTABLE.parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            re.sub(_ID, lambda found: self._ids[found[0][:8]], command),
            shell=True,
            cwd=self.mulligan.folder,
            env=self.mulligan.environment(PATH=path, LOGNAME="you"),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        ).stdout

    def _moved(self, text):
        for shown, real in self._addresses.items():
            text = text.replace(shown, real)
        return text

    def _compare(self, shown, output):
        assert "Traceback" not in output, output
        remaining = iter(output.splitlines())
        for line in self._moved(shown).splitlines():
            if line.strip("… "):
                pattern = self._pattern(line)
                found = next(filter(None, (re.fullmatch(pattern, each) for each in remaining)), None)
                assert found, f"The page shows\n{line}\nbut the output is\n{output}"
                self._ids |= {name[1:]: real for name, real in found.groupdict().items()}

    def _pattern(self, line):
        def part(found):
            if re.fullmatch(_ID, text := found[0]):
                known = self._ids.get(text[:8])
                return f"{known}[0-9a-f]*" if known else f"(?P<_{text[:8]}>[0-9a-f]{{8}})[0-9a-f]*"
            return next((to for loose, to in _LOOSE.items() if re.fullmatch(loose, text)), re.escape(text))

        return re.sub("|".join([_ID, *_LOOSE, "."]), part, line)

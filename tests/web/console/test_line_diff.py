import random

import pytest

from mulligan.web.console.line_diff import MOST_LINES, line_diff


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def rows(diff):
    return [[(each.kind, each.old, each.new) for each in hunk] for hunk in diff.hunks]


def test_a_change_has_three_lines_of_context_and_both_numbers():
    old = list(range(1, 31))
    diff = line_diff(text(old), text([0, *old[:19], "x", *old[20:]]))
    assert rows(diff) == [
        [("added", None, 1), *(("same", at, at + 1) for at in (1, 2, 3))],
        [
            *(("same", at, at + 1) for at in (17, 18, 19)),
            ("removed", 20, None),
            ("added", None, 21),
            *(("same", at, at + 1) for at in (21, 22, 23)),
        ],
    ]


@pytest.mark.parametrize("other", ["a\r\nb\r\n", "a\nb", "\ufeffa\nb\n"])
def test_how_a_file_was_saved_is_no_difference(other):
    assert line_diff("a\nb\n", other).hunks == []


def test_only_a_line_break_ends_a_line():
    assert rows(line_diff("a\u2028b\x0c\nc\n", "a\u2028b\x0c\nd\n"))[0][-1] == ("added", None, 2)


def test_the_change_in_a_very_long_line_stays_in_sight():
    [[removed, added]] = line_diff(*("x" * 500_000 + word + "y" * 500_000 for word in ("old", "new"))).hunks
    assert (removed.marked, added.marked) == ("old", "new")
    assert len(added.head + added.tail) == 400


@pytest.mark.parametrize("seed", range(20))
def test_the_diff_of_a_long_file_turns_the_old_text_into_the_new(seed):
    chance = random.Random(seed)
    old = [f"line {chance.randrange(3000)}" for _ in range(chance.choice([5, 999, 1000, 4000]))]
    new = list(old)
    for _ in range(chance.randrange(1, 30)):
        at = chance.randrange(len(new) + 1)
        new[at : at + chance.randrange(4)] = [f"new {chance.random()}" for _ in range(chance.randrange(4))]
    diff = line_diff(text(old), text(new))
    lines = [line for hunk in diff.hunks for line in hunk]
    removed = {line.old for line in lines if line.kind == "removed"}
    made = [line for number, line in enumerate(old, 1) if number not in removed]
    for line in lines:
        if line.kind == "added":
            made.insert(line.new - 1, line.head + line.marked + line.tail)
    assert (diff.whole, made) == (True, new)
    assert all(old[line.old - 1] == new[line.new - 1] for line in lines if line.kind == "same")


def test_a_megabyte_that_differs_all_through_is_cut_off_and_says_so():
    old = [f"key{number}: 1" for number in range(80_000)]
    diff = line_diff(text(old), text(line + "0" * (number % 2) for number, line in enumerate(old)))
    assert (diff.whole, sum(map(len, diff.hunks))) == (False, MOST_LINES)

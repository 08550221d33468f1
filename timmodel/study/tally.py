"""`timmodel study tally`: majority votes, how the votes were spread, and a sign test."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from scipy.stats import binomtest

from shards.support.errors import InputError
from shards.support.files import PathLike, local_path
from timmodel.study.records import KEY, NEITHER, QUESTIONS, Answers, Key, Question

Votes = tuple[int, int, int]
"""A comparison's votes are for the first set, for the second, and for neither."""

Result = dict[str, Any]


def tally_study(study: PathLike, answers: Sequence[PathLike]) -> dict[str, Any]:
    """Count `answers`, which are raters' files or folders of them, for every two sets.

    The test counts each comparison once, by its majority, because votes on one pair of pictures
    are not independent. `p_holm` allows for the number of tests.
    """
    if not Path(study := local_path(study), KEY).is_file():
        raise InputError(f"{study} has no {KEY}. Name the --out of `timmodel study make` first.")
    key = Key.read(Path(study, KEY))
    raters = _latest(answers, key)
    cast: dict[tuple[str, Question], Counter[str | None]] = defaultdict(Counter)
    for rater in raters:
        for label, choices in rater.votes.items():
            for question, picture in choices.items():
                cast[label, question][key.comparisons[label].pictures.get(picture)] += 1
    results = []
    for first, second in combinations(key.sets, 2):
        own = [n for n, c in key.comparisons.items() if {*c.pictures.values()} == {first, second}]
        for question in QUESTIONS:
            counts = filter(None, (cast[label, question] for label in own))
            if votes := [(count[first], count[second], count[None]) for count in counts]:
                results.append({"sets": [first, second], "question": question} | _result(votes))
    if not results:
        raise InputError("the answers hold no votes yet")
    _correct(results)
    return {"raters": len(raters), "identical": key.identical, "results": results}


def _result(votes: list[Votes]) -> Result:
    choices = "first", "second", "neither"
    winners = Counter(
        choices[row.index(max(row))] if row.count(max(row)) == 1 else "tied" for row in votes
    )
    decided = winners["first"] + winners["second"]
    test = binomtest(winners["first"], decided) if decided else None
    return {
        "comparisons": len(votes),
        "votes": dict(zip(choices, map(sum, zip(*votes, strict=True)), strict=True)),
        "majority": {name: winners[name] for name in (*choices, "tied")},
        "spread": {"{}:{}:{}".format(*row): n for row, n in sorted(Counter(votes).items())[::-1]},
        "first_share": float(test.statistic) if test else None,
        "interval": list(map(float, test.proportion_ci())) if test else None,
        "p": float(test.pvalue) if test else 1.0,
    }


def _correct(results: list[Result]) -> None:
    """Correct the p-values by Holm's step-down method."""
    highest = 0.0
    for rank, result in enumerate(sorted(results, key=lambda result: result["p"])):
        result["p_holm"] = highest = min(1.0, max(highest, (len(results) - rank) * result["p"]))


def _latest(answers: Sequence[PathLike], key: Key) -> list[Answers]:
    """Keep each rater's latest answers, so that one who sent several files counts once."""
    found = sorted((_read(path, key) for path in _files(answers)), key=lambda rater: rater.saved)
    return list({rater.rater: rater for rater in found}.values())


def _files(answers: Sequence[PathLike]) -> Iterator[Path]:
    for place in map(local_path, answers):
        listed = (path for path in place.glob("[!.]*.json") if path.name != KEY)
        files = list(listed) if place.is_dir() else [place]
        if not files:
            raise InputError(f"{place} holds no answers. Put the raters' JSON files there.")
        yield from sorted(files)


def _read(path: Path, key: Key) -> Answers:
    answers = Answers.read(path)
    if answers.study != key.study:
        raise InputError(f"{path} answers another study. Leave it out.")
    for label, choices in answers.votes.items():
        comparison = key.comparisons.get(label)
        if not comparison or not {*choices.values()} <= {*comparison.pictures, NEITHER}:
            raise InputError(f"{path} has a vote that the study did not offer. Ask for it again.")
    return answers


def tally_text(tally: dict[str, Any]) -> str:
    lines = [f"Raters: {tally['raters']}. Left out as identical: {tally['identical']}."]
    for result in tally["results"]:
        first, second = result["sets"]
        names = {"first": first, "second": second}
        lines.append(f"\n{first} against {second}, {result['question']}")
        for row in "majority", "votes":
            counts = ", ".join(f"{names.get(name, name)} {n}" for name, n in result[row].items())
            lines.append(f"  {row:<10}{counts}")
        spread = ", ".join(f"{votes} x{n}" for votes, n in result["spread"].items())
        lines.append(f"  {'spread':<10}{spread}  ({first}:{second}:neither)")
        if result["interval"]:
            low, high = result["interval"]
            lines.append(
                f"  {'sign test':<10}{first} wins {result['first_share']:.0%} of those decided "
                f"(95%: {low:.0%} to {high:.0%}); p = {result['p']:.2g}, "
                f"corrected {result['p_holm']:.2g}"
            )
    return "\n".join(lines)

"""F1 against decisions made, for a simulated labeller who always gives the dataset's label.

    python -m benchmarks.labeller DATA [--models MODEL...] [--plot docs/images/labeller.png]

DATA holds bbc/ and ovsd/, of which only the films that guided no setting are reviewed. F1 is that of
`lgss score`: exact cuts, over the whole film with the decided cuts in it, averaged over films.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from benchmarks.default_model import other_films, summary
from lgss_jax import Film, SceneModel
from lgss_jax.film import UNKNOWN
from lgss_jax.labelling.questions import expected_mistakes, next_questions
from lgss_jax.metrics import decision_metrics, required_labels
from lgss_jax.scenes.adaptation import chances, regroup
from lgss_jax.scenes.draft import Draft

SHARES = np.arange(31) / 100  # Of a film's cuts, decided.
REPORTED = (0, 5, 10, 20, 30)  # Places in SHARES.
PAGE = "The page"


class Point(NamedTuple):
    f1: float
    mistakes: float
    expected_mistakes: float = np.nan


def _budgets(film: Film) -> list[int]:
    return (SHARES * (len(film) - 1)).astype(int).tolist()


def _measured(film: Film, prediction: np.ndarray) -> Point:
    mistakes = (prediction != (required_labels(film) == 1)).sum()
    return Point(decision_metrics(film, prediction)["f1"] or 0.0, mistakes)


def down_a_list(draft: Draft, film: Film, order: np.ndarray) -> list[Point]:
    """Decides the cuts in a fixed order. The decisions bind the grouping, and do nothing else."""
    points = []
    for budget in _budgets(film):
        decided = np.full(len(order), UNKNOWN)
        decided[order[:budget]] = required_labels(film)[order[:budget]]
        points.append(_measured(film, draft.group(decided).prediction))
    return points


def like_the_page(draft: Draft, film: Film, adapt: bool) -> list[Point]:
    """Answers the page's questions. As there, the list that it goes by is one answer old."""
    truth, budgets = required_labels(film), _budgets(film)
    decided, reviewed = np.full(len(truth), UNKNOWN), np.zeros(len(truth), bool)
    points, earlier = [], list[int]()
    for _ in range(budgets[-1] + 1):
        grouped = regroup(draft, decided, adapt=adapt)
        chance = chances(draft, grouped)
        point = _measured(film, grouped.prediction)
        points.append(point._replace(expected_mistakes=expected_mistakes(chance, grouped.prediction)))
        latest = next_questions(chance, reviewed)
        cut = next(cut for cut in earlier + latest if not reviewed[cut])
        decided[cut], reviewed[cut], earlier = truth[cut], True, latest
    return [points[budget] for budget in budgets]


STRATEGIES: dict[str, Callable[[Draft, Film], list[Point]]] = {
    PAGE: lambda draft, film: like_the_page(draft, film, adapt=True),
    "The page, without adapting": lambda draft, film: like_the_page(draft, film, adapt=False),
    "Down the list by score": lambda draft, film: down_a_list(draft, film, np.argsort(-draft.group().scores)),
    "In the film's order": lambda draft, film: down_a_list(draft, film, np.arange(len(film) - 1)),
}

Results = dict[str, dict[str, Float[np.ndarray, "seed share measure"]]]
"""By strategy, then film."""


def simulate(films: list[Film], models: list[SceneModel]) -> Results:
    curves: dict[str, dict[str, list[list[Point]]]] = {name: defaultdict(list) for name in STRATEGIES}
    for model in models:
        for film, draft in zip(films, model.drafts(films), strict=True):
            for strategy, review in STRATEGIES.items():
                curves[strategy][film.name].append(review(draft, film))
    return {strategy: {name: np.array(own[name]) for name in own} for strategy, own in curves.items()}


def _mean(results: Results, strategy: str, names: list[str]) -> Float[np.ndarray, "seed share measure"]:
    return np.mean([results[strategy][name] for name in names], axis=0)


def print_table(results: Results, names: list[str]) -> None:
    print(f"\n{len(names)} films ({', '.join(names)})\n")
    print("| Cuts decided |", " | ".join(f"{SHARES[at]:.0%}" for at in REPORTED), "|")
    for strategy in STRATEGIES:
        f1 = _mean(results, strategy, names)[:, REPORTED, 0]
        print(f"| {strategy} |", " | ".join(map(summary, f1.T)), "|")
    _, real, expected = _mean(results, PAGE, names).mean(axis=0)[REPORTED, :].T
    cells = [f"{one:.1f} / {other:.1f}" for one, other in zip(expected, real, strict=True)]
    print("| Mistakes a film, expected / real |", " | ".join(cells), "|")
    fifth = {name: results[PAGE][name][:, REPORTED[3], 0].mean() for name in names}
    print("By film, after a fifth:", ", ".join(f"{name} {f1:.2f}" for name, f1 in fifth.items()))


def plot(results: Results, names: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for strategy in STRATEGIES:
        f1 = _mean(results, strategy, names)[:, :, 0]
        axes.plot(100 * SHARES, f1.mean(axis=0), label=strategy)
        axes.fill_between(100 * SHARES, f1.min(axis=0), f1.max(axis=0), alpha=0.2)
    axes.set(xlabel="Cuts decided (%)", ylabel="F1", xlim=(0, 100 * SHARES[-1]))
    axes.set_title(f"A simulated labeller on {len(names)} films", fontsize=11)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["default"], help="such as the seeds of one recipe")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    results = simulate(other_films(arguments.data), list(map(SceneModel.load, arguments.models)))
    names = sorted(results[PAGE])
    print_table(results, names)
    if arguments.plot:
        plot(results, names, arguments.plot)


if __name__ == "__main__":
    main()

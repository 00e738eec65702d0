"""The four screening methods side by side: minimum model size and inclusion rate."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.report import make_parser, write_table
from semiparsim.simulate.screening import ScreeningDesign, inclusion_rates, screening_study

MODELS = ("linear", "quadratic", "interaction")
PATTERNS = ((0.0, False), (0.5, False), (0.8, False), (0.5, True))
DESIGNS = [ScreeningDesign(model, *pattern) for model in MODELS for pattern in PATTERNS]
DESIGNS += [ScreeningDesign("interaction", 0.5, compound, p=5000) for compound in (False, True)]


def summarize(study: pd.DataFrame) -> pd.DataFrame:
    """One row per design: each method's median minimum size, with its inclusion rate in brackets."""
    rows = []
    for design in DESIGNS:
        row = {
            "model": design.model,
            "columns": f"{'CS' if design.compound else 'AR'} {design.correlation:g}",
            "p": f"{design.p:,}",
        }
        for method, runs in study[study.design == design.name].groupby("method", sort=False):
            row[method.upper()] = f"{runs.minimum_size.median():,.0f} ({runs.included.mean():.2f})"
        rows.append(row)
    return pd.DataFrame(rows)


def draw(study: pd.DataFrame, path: Path) -> None:
    """Inclusion rates against the size of the selection, for each model on AR 0.5 columns."""
    figure = Figure(figsize=(8, 2.9), layout="constrained")
    for ax, model in zip(figure.subplots(1, len(MODELS), sharey=True), MODELS, strict=True):
        design = ScreeningDesign(model, 0.5)
        runs = study[study.design == design.name].groupby("method", sort=False).minimum_size
        for (method, sizes), style in zip(runs, (":", "-.", "--", "-"), strict=True):
            rates = inclusion_rates(sizes, design.n, [step / 4 for step in range(1, 21)])
            ax.plot(rates, style, label=method.upper())
        ax.set(title=model, ylim=(-0.03, 1.03))
    figure.axes[0].set_ylabel("Share with all active columns")
    figure.axes[0].legend(frameon=False, loc="lower right")
    figure.supxlabel("Columns selected, in multiples of ceil(n / log n)", fontsize="medium")
    figure.savefig(path, dpi=90)


def main() -> None:
    args = make_parser(__doc__, replications=100).parse_args()
    study = screening_study(DESIGNS, replications=args.replications, random_state=args.seed, n_jobs=args.jobs)
    note = (
        "Median minimum model size, and in brackets the share of data sets whose default selection holds all "
        f"three active columns; n = 100, {args.replications} replications."
    )
    write_table(summarize(study), args.out, "screening", note=note)
    draw(study, args.out / "screening.png")


if __name__ == "__main__":
    main()

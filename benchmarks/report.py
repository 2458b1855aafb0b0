"""Results as Markdown tables, for docs/reference/benchmarks.md."""

from collections.abc import Iterable, Sequence


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` as a table with the header `columns`, under the heading `title`."""
    print(f"\n## {title}")
    _print_grid(columns, rows)


def _print_grid(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def print_minimum_targets(*rows: tuple[str, float, float | None]) -> None:
    """Print `rows`, each a name, a measured ratio and its minimum, or None for no target."""
    cells = [
        (name, f"{ratio:.2f}", f"{minimum} or more", "met" if ratio >= minimum else "missed")
        if minimum
        else (name, f"{ratio:.2f}", "", "")
        for name, ratio, minimum in rows
    ]
    _print_grid(["Ratio", "Measured", "Target", ""], cells)


def print_maximum_targets(*rows: tuple[str, float, float]) -> None:
    """Print `rows`, each a name, a measured ratio and its maximum."""
    cells = [
        (name, f"{ratio:.2f}", f"{maximum} or less", "met" if ratio <= maximum else "missed")
        for name, ratio, maximum in rows
    ]
    _print_grid(["Ratio", "Measured", "Target", ""], cells)

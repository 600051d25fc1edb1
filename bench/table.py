"""Markdown tables, printed a row at a time since rows are slow to come."""


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(title: str, *columns: str) -> None:
    """The first column holds names, and the others figures."""
    print(f"\n{title}\n")
    print_row(*columns)
    print_row("---", *["---:"] * (len(columns) - 1))

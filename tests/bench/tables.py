"""Prints figures as Markdown."""


def print_table(head: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for line in [head, ["-" * width for width in widths], *rows]:
        print(f"| {' | '.join(map(str.ljust, line, widths))} |")
    print(flush=True)

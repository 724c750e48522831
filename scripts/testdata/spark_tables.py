"""Makes tables for check-spark from the demo's digits.csv: table.csv, its rows as table.parquet, and bad.parquet."""

import csv
from pathlib import Path

import pyarrow
import pyarrow.parquet

PARTS, PART_ROWS = 8, 500


def write(folder: str, part: int, rows: list[dict[str, object]]) -> None:
    Path(folder).mkdir(exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), f"{folder}/{part}.parquet")


def main() -> None:
    with open("digits.csv", newline="") as file:
        digits = [{name: float(cell) for name, cell in row.items() if name != "digit"} for row in csv.DictReader(file)]
    rows: list[dict[str, object]] = [
        {"id": f'é, "{i}"\n=', **digits[i % len(digits)], "p100": i / 4000} for i in range(PARTS * PART_ROWS)
    ]
    rows[1]["p0"] = None
    with open("table.csv", "w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, rows[0].keys())
        table.writeheader()
        table.writerows(rows)
    for part in range(PARTS):
        write("table.parquet", part, rows[part * PART_ROWS :][:PART_ROWS])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows).slice(0, 0), "table.parquet/empty.parquet")
    write("bad.parquet", 0, [{**rows[0], "p0": cell} for cell in ["1"] * 2000 + ["one"]])


if __name__ == "__main__":
    main()

"""Writing rows as a dataset, in each format that we read."""

import csv
import json


def cells(rows):
    yield list(rows[0])
    for row in rows:
        yield [value if isinstance(value, str) else json.dumps(value) for value in row.values()]


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(cells(rows))


def write_workbook(path, rows):
    from openpyxl import Workbook

    workbook = Workbook()
    for row in cells(rows):
        workbook.active.append(row)
    workbook.save(path)


def write_yaml(path, rows):
    import yaml

    path.write_text(yaml.dump(rows, Dumper=yaml.CSafeDumper))


WRITERS = {
    "jsonl": lambda path, rows: path.write_text("\n".join(map(json.dumps, rows))),
    "json": lambda path, rows: path.write_text(json.dumps(rows)),
    "yaml": write_yaml,
    "csv": write_csv,
    "xlsx": write_workbook,
}

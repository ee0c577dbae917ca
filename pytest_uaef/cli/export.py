"""`uaef export`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_uaef._util.files import file_errors, write_atomically
from pytest_uaef.cli.common import REF, settings_from
from pytest_uaef.store import open_store
from pytest_uaef.store.export import exported


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ref", metavar="RUN", help=REF)
    parser.add_argument("file", nargs="?", metavar="FILE", help="default: standard output")
    parser.add_argument("-o", "--output", metavar="FILE", help="the same as FILE")


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    run = open_store(settings).load(arguments.ref)
    if (target := arguments.output or arguments.file) in (None, "-"):
        sys.stdout.writelines(exported(run, settings))
    else:
        with file_errors(target):
            write_atomically(Path(target), exported(run, settings))

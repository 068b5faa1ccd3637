"""`fancy-dnsctl resume`."""

import argparse

from fancydns.cli.ctl.context import Context
from fancydns.cli.ctl.pause import set_pause


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--group", metavar="NAME", help="end only this client group's pause")


def run(args: argparse.Namespace, context: Context) -> int:
    return set_pause("0", args.group, context)

"""A script that stands in for the sleep inhibitor, and logs its life. A test machine has no logind."""

import sys

NAME = "caffeinate" if sys.platform == "darwin" else "systemd-inhibit"


STAND_IN = """#!/bin/sh
[ -e ~/refuse ] && { echo "Failed to inhibit: Access denied" >&2; exit 1; }
echo "held $*" >> ~/inhibitor
while [ "${1#-}" != "$1" ]; do shift; done
"$@"
echo released >> ~/inhibitor
"""


def life(machine):
    return [line.split()[0] for line in (machine.home / "inhibitor").read_text().splitlines()]

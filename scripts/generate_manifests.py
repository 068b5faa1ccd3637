"""Writes the plain manifests from the Helm chart."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "deploy/helm/fancy-dns"

_HEADER = """\
# Needs deploy/k8s/crds/ and the Secret fancy-dns-keys: see docs/cluster.md.
# Written by `make manifests` from deploy/helm/fancy-dns; change that instead.
"""
# The roles and the backup's account are in crds/rbac.yaml, and no key belongs in a repository.
_VALUES = {
    "config": {"upstreams": ["9.9.9.9", "149.112.112.112"]},
    "keys": {"existingSecret": "fancy-dns-keys"},
    "rbac": {"createRoles": False},
    "backup": {"enabled": False},
}
_TEMPLATES = {
    "deploy/k8s/resolver/resolver.yaml": ["resolver.yaml", "services.yaml"],
    "deploy/k8s/console/console.yaml": ["console.yaml"],
}


def generated_manifests(helm: str) -> dict[str, str]:
    return {name: _HEADER + _render(helm, templates) for name, templates in _TEMPLATES.items()}


def _render(helm: str, templates: list[str]) -> str:
    command = [helm, "template", "fancy-dns", str(CHART), "--namespace=dns", "--values=-"]
    command += [f"--show-only=templates/{name}" for name in templates]
    done = subprocess.run(command, input=json.dumps(_VALUES), stdout=subprocess.PIPE, text=True, check=True)
    # Helm's versions differ in the blank lines that they leave.
    return re.sub(r"^(# Source: .*)?\n", "", done.stdout, flags=re.MULTILINE)


def main() -> None:
    helm = shutil.which("helm") or sys.exit("helm is not installed: run `make lab`")
    for name, content in generated_manifests(helm).items():
        (ROOT / name).write_text(content)
        print(f"wrote {name}")


if __name__ == "__main__":
    main()

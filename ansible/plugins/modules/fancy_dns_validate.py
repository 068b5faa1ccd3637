"""Tries a set of new files together, before any of them replaces an old one."""

import base64
import shutil
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = r"""
module: fancy_dns_validate
short_description: Check new fancy-dns files together, before any replaces an old one
description:
  - Lays the new files over a private copy of /etc/fancy-dns, and runs the programs' C(-check) there.
  - The C(validate) option of a template sees one file, but a config is only right with its environment,
    certificates and bundles.
  - It changes nothing. The role fancy_dns uses it.
author: The fancy-dns project
options:
  files:
    description: The text of each new file, by its path under /etc/fancy-dns.
    type: dict
    required: true
  secret_files:
    description: The same, for files that must stay out of logs.
    type: dict
    default: {}
  bundles:
    description: The new files of bundles.d, as the results of a loop over slurp.
    type: list
    elements: dict
    default: []
  stale_bundles:
    description: The names of the files in bundles.d that are about to be deleted.
    type: list
    elements: str
    default: []
"""
EXAMPLES = r"""
- name: Check a config
  fancydns.resolver.fancy_dns_validate:
    files:
      config.yaml: "upstreams: [192.168.1.1]"
"""
RETURN = r"""
"""

ETC = "/etc/fancy-dns"
CHECKS = {
    "config.yaml": ("/usr/bin/fancy-dns", "fancy-dns.env"),
    "console.yaml": ("/usr/bin/fancy-dns-console", "console.env"),
}


def lay_out(stage, params):
    shutil.copytree(ETC, stage, ignore_dangling_symlinks=True)
    for name in params["stale_bundles"]:
        (stage / "bundles.d" / name).unlink(missing_ok=True)
    contents = {
        f"bundles.d/{Path(bundle['source']).name}": base64.b64decode(bundle["content"])
        for bundle in params["bundles"]
    }
    for name, text in {**params["files"], **params["secret_files"]}.items():
        contents[name] = (text.replace(f"{ETC}/", f"{stage}/") if name in CHECKS else text).encode()
    for name, content in contents.items():
        (stage / name).parent.mkdir(exist_ok=True)
        (stage / name).write_bytes(content)


def main():
    module = AnsibleModule(
        argument_spec={
            "files": {"type": "dict", "required": True},
            "secret_files": {"type": "dict", "default": {}, "no_log": True},
            "bundles": {"type": "list", "elements": "dict", "default": []},
            "stale_bundles": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    # Ansible makes tmpdir private, and removes it.
    stage = Path(module.tmpdir, "stage")
    lay_out(stage, module.params)
    for config, (program, env_file) in CHECKS.items():
        if config in module.params["files"]:
            command = [program, "-check", "-config", str(stage / config), "-env-file", str(stage / env_file)]
            status, output, errors = module.run_command(command)
            if status:
                report = (output + errors).replace(str(stage), ETC).strip()
                module.fail_json(msg=f"The new settings are invalid, so no file was replaced.\n{report}")
    module.exit_json(changed=False)


if __name__ == "__main__":
    main()

"""Runs ansible-lint, which also runs yamllint, with the checkout as the wt.fleet collection."""

import os
import subprocess
import sys
import tempfile

from wt.fleet import collection

if __name__ == "__main__":
    # Its own ANSIBLE_HOME, or it would leave a copy of the collection where Ansible looks first.
    with tempfile.TemporaryDirectory() as home:
        environment = {"ANSIBLE_HOME": home, "ANSIBLE_COLLECTIONS_PATH": str(collection.search_path())}
        environment["PYTHONWARNINGS"] = "ignore"
        sys.exit(subprocess.run(["ansible-lint", *sys.argv[1:]], env=os.environ | environment).returncode)

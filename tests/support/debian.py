"""Debian's packages of any suite, fetched without changing the machine's lists."""

from tests.support.engine import run


def download(folder, suite, *packages):
    """`suite` is as in a sources list: "bookworm main non-free"."""
    for name in ("lists/partial", "cache/archives/partial"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    state = [f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}/cache"]
    selection = ("Origin: Debian", "Label: Debian", "Component: main")
    run("apt-get", "update", *state)
    found = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *selection, *state)
    key = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    (folder / "sources.list").write_text(f"deb {key} {found.stdout.split()[0]} {suite}\n")
    own = [f"-oDir::Etc::sourcelist={folder}/sources.list", "-oDir::Etc::sourceparts=-", *state]
    run("apt-get", "update", *own)
    run("apt-get", "download", *own, *packages, cwd=folder)

"""`envbuild install`: a locked toolchain in a directory on this machine."""

from dataclasses import replace
from pathlib import Path

from builder.context import Context
from builder.flows.editables import install_editables, wanted_editables, warn_of_hidden_copies
from builder.flows.locking import LockedProject
from builder.places.choice import warn_of_old_shell
from builder.targets.builds import packages_of
from builder.targets.hardware import require_glibc, require_platform, warn_of_hardware
from builder.targets.prefix import Installed, install


def install_toolchain(
    directory: Path, locked: LockedProject, context: Context, force: bool = False
) -> Installed:
    lock, project, reporter = locked.lock, locked.project, context.reporter
    require_platform(lock.platform)
    require_glibc(lock.stack)
    if "machine" not in lock.inputs and not project.request.gpu:
        warn_of_hardware(lock.stack, context)
    if keys := project.image_keys:
        reporter.note(
            f"Not used here, since they are for images: {', '.join(keys)}."
            + " Extensions see this machine's own packages in place of apt's." * ("apt" in keys)
            + " Variables for a directory too go under 'variables'." * ("env" in keys)
        )
    old = (directory / "current").resolve()
    editables = wanted_editables(locked, old, reporter)
    done = install(lock, directory, context, project, force, [each.name for each in editables])
    warn_of_old_shell(directory, reporter)
    rebuilt = install_editables(editables, directory, context)
    if done.changed and not locked.bundle:
        warn_of_hidden_copies(locked, directory, reporter)
    now = packages_of(directory / "current")
    if dropped := tuple(each for each in done.dropped if each not in now):
        reporter.warn(
            f"the new build lacks packages that you had added: {' '.join(dropped)}\n"
            f"To keep one, use `envbuild add`. The build that had them was {old}."
        )
    return replace(done, changed=done.changed or rebuilt, dropped=dropped)

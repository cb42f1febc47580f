import shlex
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import engine_flags, locking, output
from builder.cli.stack_flags import StackFlags, with_stack_flags

if TYPE_CHECKING:
    from builder.targets.engine import Engine


@with_stack_flags
def image(
    flags: StackFlags,
    tag: Annotated[
        str | None,
        typer.Option(
            "--tag", "-t", metavar="NAME", help="The image's name. [default: envbuild:<the stack>]"
        ),
    ] = None,
    base: locking.BaseOption = None,
    push: Annotated[bool, typer.Option("--push", help="Push the image once it is proven.")] = False,
    file: locking.FileOption = None,
    lock: locking.LockOption = None,
    locked: locking.LockedFlag = False,
    full_toolkit: locking.FullToolkitFlag = False,
    bundle: locking.BundleOption = None,
    engine_name: engine_flags.EngineOption = None,
    network: engine_flags.NetworkOption = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Build every layer again.")] = False,
    engine_arguments: engine_flags.EngineArgOption = None,
    as_json: output.JsonFlag = False,
) -> None:
    """Build and prove a container image."""
    from builder.errors import InputError
    from builder.lock.update import describe
    from builder.progress import format_size
    from builder.targets.base import pin_base
    from builder.targets.dockerfile import default_tag, plan_image
    from builder.targets.engine import check_reference
    from builder.targets.hardware import hardware_warnings
    from builder.targets.image import build_image
    from builder.targets.logs import new_log

    if tag is not None and "@" in check_reference(tag):
        raise InputError("a tag cannot hold a digest.", "Write it as name:tag.")
    if push and not tag:
        raise InputError("--push needs to know where to.", "Add --tag REGISTRY/NAME:TAG.")
    reporter = output.reporter()
    options = locking.LockOptions(flags, file, lock, locked, full_toolkit, base, bundle)
    locking.check_request(options)
    engine = _engine(engine_name, options)
    job = locking.lock_for_build(options, reporter)
    wanted = job.bundle.load_base(engine) if job.bundle and not base else job.lock.base
    pinned = replace(job.lock, base=pin_base(wanted, engine, job.store, reporter))
    if pinned != job.lock:
        job.save(pinned, reporter)
    for warning in hardware_warnings(pinned.stack):
        reporter.warn(warning)

    tag = tag or default_tag(pinned.stack)
    built = build_image(
        plan_image(pinned, job.image_settings(), job.project.folder),
        tag,
        engine,
        job.store,
        reporter,
        project_folder=job.project.folder,
        network=network,
        engine_arguments=engine_arguments or (),
        no_cache=no_cache,
    )
    if push:
        with reporter.task(f"Pushing {tag}"):
            engine.push(tag, new_log(job.store, "push"))
    if as_json:
        facts = {"tag": tag, "id": built.image.id, "size": built.image.size, "pushed": push}
        output.print_json({**facts, "changed": built.changed, "stack": asdict(pinned.stack)})
    else:
        state = "Built and proven" if built.changed else "Up to date"
        print(f"{state}: {tag} ({format_size(built.image.size)}), with {describe(pinned.stack)}")
        print(f"Enter it with: envbuild run --image {tag} -- bash")


def _engine(name: str | None, options: locking.LockOptions) -> "Engine":
    from builder.errors import EnvbuildError
    from builder.targets.engine import NoEngineError, find_engine

    try:
        engine = find_engine(name)
        engine.require_builder()
    except NoEngineError as error:
        command = shlex.join(["envbuild", "install", "./toolchain", *options.words()])
        offer = f"Or, on Linux, get the same toolchain with no engine and no root:\n  {command}"
        raise EnvbuildError(error.message, f"{error.hint}\n{offer}") from error
    return engine


def register(app: typer.Typer) -> None:
    app.command()(image)

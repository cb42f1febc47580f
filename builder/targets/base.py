"""Pinning the base image, and finding the pinned one again."""

import re
from pathlib import Path

from builder.context import Context
from builder.lock.model import Base
from builder.machine.engine import ImageInfo
from builder.matrix.platform import AMD64
from builder.targets.dockerfile import FIRST_UID
from builder.util.errors import BuildError, EnvbuildError

_LAST_UID = 60000  # UID_MAX of login.defs
_REPIN = "To take whatever that name means now: envbuild lock --upgrade base"


def pin_base(base: Base, platform: str, context: Context, *, newest: bool = False) -> Base:
    """By digest, or by image id if no registry has it. `newest` asks the registry again."""
    engine = context.engine  # raises if there is none
    if base.pinned and not newest:
        return base
    image = engine.inspect(base.image)
    digest = _digest(base.image, image) if image else None
    if image and digest == image.id and not _is_in_a_registry(Base(base.image, digest), context):
        digest = None
    if image is None or image.platform != platform or (newest and digest):
        name = base.image
        # An engine keeps one platform under a name, and the machine's own must stay there.
        is_foreign = image.platform != platform if image else platform != AMD64.container
        if is_foreign and not context.store.settings.offline:
            name = Base(name, engine.manifests(name).get(platform)).reference
        image = _pull(name, platform, context)
        digest = _digest(name, image)
    return Base(base.image, digest, None if digest else image.id, image.user)


def base_reference(base: Base, platform: str, context: Context) -> str:
    """A name for FROM that means exactly the pinned image, which is now in the engine."""
    if base.digest:
        if context.engine.inspect(base.reference) is None:
            _pull(base.reference, platform, context)
        return base.reference
    assert base.id
    if (named := context.engine.inspect(base.image)) and named.id == base.id:
        return base.image
    if context.engine.inspect(base.id) is None:
        raise EnvbuildError(
            f"the lock's base is a local image, {base.image} with the id {base.id[7:19]}, "
            "and this engine does not have it.",
            f"Load it here with `{context.engine.program} load`. {_REPIN}",
        )
    # BuildKit takes no image id after FROM.
    alias = f"localhost/envbuild-base:{base.id[7:19]}"
    context.engine.tag(base.id, alias)
    return alias


def uid_in(base: str, name: str, context: Context) -> str:
    """The number of that account in the base, or the one that useradd will give it."""
    with context.store.scratch() as scratch:
        file = Path(scratch, "passwd")
        context.engine.copy_out(base, "/etc/passwd", file, context.store.new_log("image"))
        uids = dict(
            re.findall(r"^([^:\n]+):[^:]*:(\d+):", file.read_text("utf-8", "replace"), re.M)
        )
    people = [int(uid) + 1 for uid in uids.values() if FIRST_UID <= int(uid) < _LAST_UID]
    return str(uids.get(name) or max(people, default=FIRST_UID))


def _is_in_a_registry(base: Base, context: Context) -> bool:
    """Docker's containerd store gives a digest to every image, even one that was built here."""
    if "@" in base.image:
        return True
    if not context.store.settings.offline and context.engine.ask("pull", base.reference).ok:
        return True
    context.reporter.note(f"No registry gave this {base.image}, so it is locked as a local image.")
    return False


def _pull(reference: str, platform: str, context: Context) -> ImageInfo:
    advice = f"Pull or load {reference} yourself, or name a copy that you can reach with --base."
    if context.store.settings.offline:
        raise EnvbuildError(f"the base {reference} is not here, and this build is offline.", advice)
    try:
        with context.reporter.task(f"Pulling {reference}"):
            context.engine.pull(reference, context.store.new_log("pull"), platform)
    except BuildError as error:
        raise BuildError(error.message, error.log, advice) from error
    image = context.engine.inspect(reference)
    if image is None or image.platform != platform:
        raise EnvbuildError(
            f"{reference} is not an image for {platform}.", "Choose another --base."
        )
    return image


def _digest(name: str, image: ImageInfo) -> str | None:
    """The digest under which the image's own repository knows it."""
    from docker.auth import resolve_repository_name
    from docker.utils import parse_repository_tag

    def repository(reference: str) -> tuple[str, str]:
        registry, path = resolve_repository_name(parse_repository_tag(reference.split("@")[0])[0])
        return registry, path.removeprefix("library/")

    if "@" in name:
        return name.partition("@")[2]
    # podman files its local images under "localhost", and gives them a digest too.
    own = repository(name)
    known = [each for each in image.digests if repository(each) == own and own[0] != "localhost"]
    return known[0].partition("@")[2] if known else None
